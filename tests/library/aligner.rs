//! The `Aligner`.

use jebena::io::{Context, MemoryFiles, Wave};
use jebena::{
    Aligner, AlignerOptions, Alignment, Device, Dictionary, ErrorKind, Interrupt, Result, Speech,
};

const TEXT: &str = "six zero two";

/// The digit GMM, from files in memory.
fn aligner(dictionary: &str, options: &AlignerOptions) -> Result<Aligner> {
    let mut files = MemoryFiles::default();
    for name in [
        "gmm/final.mdl",
        "gmm/final.mat",
        "gmm/mfcc.conf",
        "gmm/tree",
        "lang/phones.txt",
    ] {
        let bytes = std::fs::read(format!("testdata/digits/{name}")).unwrap();
        files.insert(name.replace("lang", "gmm"), bytes);
    }
    let context = Context::new().with_files(files);
    let dictionary = Some(Dictionary::parse(dictionary)?);
    Aligner::read("gmm", dictionary, &Device::cpu()?, options, &context)
}

fn digit_aligner(options: &AlignerOptions) -> Result<Aligner> {
    aligner(
        include_str!("../../testdata/digits/lang/lexicon.txt"),
        options,
    )
}

fn samples() -> Result<Vec<f32>> {
    let wave: Wave = Context::new().read("testdata/digits/sample/sample3.wav")?;
    Ok(wave.channel(0).to_vec())
}

fn phones(alignment: &Alignment) -> String {
    let phones = alignment.words.iter().flat_map(|word| &word.phones);
    Vec::from_iter(phones.map(|phone| phone.text.as_str())).join(" ")
}

#[test]
fn a_repeated_utterance_has_its_words_at_the_same_places() -> Result<()> {
    let aligner = digit_aligner(&AlignerOptions::default())?;
    let mut samples = samples()?;
    samples.truncate(samples.len() / 80 * 80);
    let once = aligner.align(&samples, 8000, TEXT)?;
    let repeated = aligner.align(&samples.repeat(20), 8000, &format!("{TEXT} ").repeat(20))?;
    assert_eq!(repeated.words.len(), 60);
    for (index, word) in repeated.words.iter().enumerate() {
        let wanted = once.words[index % 3].start + (index / 3) as f64 * once.duration;
        approx::assert_abs_diff_eq!(word.start, wanted, epsilon = 0.05);
    }
    Ok(())
}

#[test]
fn the_pronunciation_that_was_said_is_chosen_and_clitics_rejoin() -> Result<()> {
    let dictionary = "sik S IH K\n's S\n's Z\nzero F AO R\nzero Z IH R OW\ntwo T UW";
    let aligner = aligner(dictionary, &AlignerOptions::default())?;
    let alignment = aligner.align(&samples()?, 8000, "Sik’s zero two")?;
    assert_eq!(alignment.words[0].text, "sik's");
    assert_eq!(phones(&alignment), "S IH K S Z IH R OW T UW");
    Ok(())
}

#[test]
fn the_dictionary_can_demand_silence_after_a_word() -> Result<()> {
    let gap_after_first = |probability: &str| -> Result<f64> {
        let dictionary = format!("si 1 {probability} S IH\nks K S\nzero Z IH R OW\ntwo T UW");
        let aligner = aligner(&dictionary, &AlignerOptions::default())?;
        let words = aligner.align(&samples()?, 8000, "si ks zero two")?.words;
        Ok(words[1].start - words[0].end)
    };
    assert_eq!(gap_after_first("0.00001")?, 0.0);
    assert!(gap_after_first("1.0")? > 0.0);
    Ok(())
}

#[test]
fn a_wrong_word_has_the_worse_fit_and_pronunciation() -> Result<()> {
    let mut options = AlignerOptions::default();
    options.gop = true;
    options.retry_beam = 400.0;
    let samples = samples()?;
    let utterances = [TEXT, "six five two"].map(|text| Speech::new(&samples, 8000, text));
    let results = digit_aligner(&options)?.align_speaker(&utterances)?;
    let alignments = results.into_iter().collect::<Result<Vec<_>>>()?;
    let worst_gop = |alignment: &Alignment| {
        let phones = alignment.words[1].phones.iter();
        phones.map(|phone| phone.gop.unwrap()).fold(0.0, f32::min)
    };
    assert!(alignments[1].fit < alignments[0].fit);
    assert!(worst_gop(&alignments[1]) < worst_gop(&alignments[0]) - 1.0);
    Ok(())
}

#[test]
fn odd_input_gives_a_result_or_an_error_of_its_own() -> Result<()> {
    let samples = samples()?;
    let utterances = [
        Speech::new(&samples, 8000, " ... "),
        Speech::new(&[], 8000, TEXT),
        Speech::new(&samples, 0, TEXT),
        Speech::new(&[f32::NAN; 8000], 8000, TEXT),
        Speech::new(&samples, 8000, TEXT),
    ];
    let aligner = digit_aligner(&AlignerOptions::default())?;
    let results = aligner.align_speaker(&utterances)?;
    let word_count = |result: Result<Alignment>| Some(result.ok()?.words.len());
    let counts = Vec::from_iter(results.into_iter().map(word_count));
    assert_eq!(counts, [Some(0), None, None, None, Some(3)]);
    assert!(aligner.align_speaker(&[])?.is_empty());

    let interrupted = aligner.with_interrupt(Interrupt::when(|| true));
    let error = interrupted.align(&samples, 8000, TEXT).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
    Ok(())
}
