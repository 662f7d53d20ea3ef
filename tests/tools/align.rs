//! `jebena align`, with each kind of model and of corpus.

use crate::shell::{ERROR_STATUS, Shell, assert_contains};

const ALIGN: &str = "jebena align --dictionary=digits/lang/lexicon.txt";

/// The digit GMM's features and phones, as the Montreal Forced Aligner would describe them.
pub const META: &str = r#"{"version": "3.0.0", "optional_silence_phone": "SIL", "oov_phone": "SIL",
    "features": {"sample_frequency": 8000, "high_frequency": 4000, "snip_edges": true}}"#;

/// A shell with the GMM in `$OUT/gmm`, and a corpus of two speakers in `$OUT/corpus`.
fn shell_with_corpus() -> Shell {
    let shell = Shell::new();
    shell.run(
        "cp -r digits/gmm $OUT/gmm; chmod u+w $OUT/gmm; cp digits/lang/phones.txt $OUT/gmm
         mkdir -p $OUT/corpus/{ann,bob}
         cp digits/sample/sample[12].wav $OUT/corpus/ann
         cp digits/sample/sample3.wav $OUT/corpus/bob",
    );
    shell.write("corpus/ann/sample1.lab", "three one four one five nine");
    shell.write(
        "corpus/ann/sample2.txt",
        "\u{feff}“Two-seven,”\r\nZERO eight!\r\n",
    );
    shell.write("corpus/bob/sample3.LAB", "six zero two\n");
    shell
}

/// A script that aligns a corpus and prints all its CTM files.
fn ctm(arguments: &str) -> String {
    format!(
        "rm -rf $OUT/ctm; jebena align --format=ctm {arguments} $OUT/ctm
         find $OUT/ctm -name '*.ctm' | sort | xargs cat"
    )
}

struct TimedWord {
    start: f64,
    text: String,
}

fn words(ctm: &str) -> Vec<TimedWord> {
    let word = |line: &str| {
        let fields: Vec<&str> = line.split(' ').collect();
        TimedWord {
            start: fields[2].parse().unwrap(),
            text: fields[4].to_owned(),
        }
    };
    ctm.lines().map(word).collect()
}

#[track_caller]
fn assert_near(found: &[TimedWord], wanted: &[TimedWord], seconds: f64) {
    assert_eq!(found.len(), wanted.len());
    for (found, wanted) in found.iter().zip(wanted) {
        assert_eq!(found.text, wanted.text);
        approx::assert_abs_diff_eq!(found.start, wanted.start, epsilon = seconds);
    }
}

/// A TextGrid in the short form. Each tier is a name and one labelled interval, as `START END "TEXT"`.
fn text_grid(tiers: &[[&str; 2]]) -> String {
    let mut text = format!(
        "\"ooTextFile\"\n\"TextGrid\"\n0 9 <exists> {}\n",
        tiers.len()
    );
    for [name, interval] in tiers {
        text += &format!("\"IntervalTier\" \"{name}\" 0 9 1 {interval}\n");
    }
    text
}

#[test]
fn the_phones_are_those_of_kaldis_steps() {
    let shell = shell_with_corpus();
    // Each line has a phone's start and its name, for the phones that are no silence.
    let by_steps =
        "cp digits/sample/text.int $OUT; tr -d '<' < digits/lang/phones.txt > $OUT/phones
        echo sample3 digits/sample/sample3.wav \
        | compute-mfcc-feats --config=digits/gmm/mfcc.conf scp:- ark:$OUT/mfcc
        compute-cmvn-stats ark:$OUT/mfcc ark:- | apply-cmvn ark:- ark:$OUT/mfcc ark:- \
        | splice-feats --left-context=3 --right-context=3 ark:- ark:- \
        | transform-feats digits/gmm/final.mat ark:- ark:- \
        | gmm-align --acoustic-scale=0.1 --self-loop-scale=0.1 digits/gmm/{tree,final.mdl} \
          digits/lang/L.fst ark:- ark:$OUT/text.int ark:- \
        | ali-to-phones --ctm-output digits/gmm/final.mdl ark:- - \
        | awk 'NR == FNR { sub(/_.$/, \"\", $1); name[$2] = $1; next }
               name[$5] != \"SIL\" { print $3 + 0, name[$5] }' $OUT/phones -";
    let aligned = format!(
        "{ALIGN} $OUT/gmm $OUT/corpus $OUT/aligned
         sed -n '/name = .phones/,$p' $OUT/aligned/bob/sample3.TextGrid \
         | awk -F'[ \"]+' '$2 == \"xmin\" {{ start = $4 }} $2 == \"text\" && $4 {{ print start, $4 }}'"
    );
    shell.assert_same(&aligned, by_steps);
}

#[test]
fn every_kind_of_model_finds_the_same_words() {
    let shell = shell_with_corpus();
    shell.run(
        "mkdir -p $OUT/mfa/acoustic
         cp $OUT/gmm/{final.mdl,tree,phones.txt} $OUT/mfa/acoustic
         cp $OUT/gmm/final.mat $OUT/mfa/acoustic/lda.mat
         for family in nnet1 nnet2; do
           cp -r digits/$family $OUT; chmod u+w $OUT/$family
           cp $OUT/gmm/{tree,phones.txt} $OUT/$family; echo > $OUT/$family/cmvn_opts
         done
         cp $OUT/gmm/{final.mat,mfcc.conf} $OUT/nnet2",
    );
    shell.write("mfa/acoustic/meta.json", META);
    let with = |model: &str| {
        ctm(&format!(
            "--dictionary=digits/lang/lexicon.txt {model} $OUT/corpus/bob"
        ))
    };
    shell.assert_same(&with("$OUT/mfa"), &with("$OUT/gmm"));

    let wanted = words(&shell.text(&with("$OUT/gmm")));
    assert_eq!(wanted.len(), 3);
    let without_dictionary = ctm("digits/chain $OUT/corpus/bob");
    for script in [with("$OUT/nnet1"), with("$OUT/nnet2"), without_dictionary] {
        assert_near(&words(&shell.text(&script)), &wanted, 0.15);
    }
}

#[test]
fn the_second_pass_fits_better_whatever_the_threads_and_shards() {
    let shell = shell_with_corpus();
    shell.run(
        "cp $OUT/gmm/final.{mdl,alimdl}; cd $OUT/corpus/ann
         cp sample1.wav again.wav; cp sample1.lab again.lab",
    );
    let run = |options: &str| format!("{ALIGN} {options} $OUT/gmm $OUT/corpus");
    let log_likelihood = |options: &str| -> f32 {
        let script = format!(
            "{} $OUT/a; grep ^ann/sample1 $OUT/a/alignment_fit.csv",
            run(options)
        );
        shell
            .text(&script)
            .split(',')
            .nth(8)
            .unwrap()
            .parse()
            .unwrap()
    };
    assert!(log_likelihood("--adapt=false") < log_likelihood("--num-threads=1"));

    shell.run(&format!("{} $OUT/b", run("--num-threads=3 --shard=1/2")));
    shell.run("test ! -e $OUT/b/bob");
    shell.run(&format!("{} $OUT/b", run("--num-threads=3 --shard=2/2")));
    shell.assert_same("cat $OUT/a/*/*.TextGrid", "cat $OUT/b/*/*.TextGrid");
    shell.assert_same(
        "sort -u $OUT/a/alignment_fit.csv",
        "sort -u $OUT/b/alignment_fit.[12].csv",
    );
}

#[test]
fn the_first_pass_stands_where_the_second_fails() {
    let shell = shell_with_corpus();
    let run = |options: &str| {
        ctm(&format!(
            "{options} --dictionary=digits/lang/lexicon.txt $OUT/gmm $OUT/corpus/bob"
        ))
    };
    // With such a silence, no path that has a word stays within the beam.
    shell.run(
        "mv $OUT/gmm/final.{mdl,alimdl}
         gmm-boost-silence --boost=1e30 1 $OUT/gmm/final.{alimdl,mdl}",
    );
    shell.assert_same(&run(""), &run("--adapt=false"));
    shell.run("rm -f $OUT/gmm/final.alimdl");
    assert_eq!(shell.status(&run("")), Some(ERROR_STATUS));
}

#[test]
fn a_data_directory_and_a_textgrid_cut_the_same_utterances() {
    let shell = shell_with_corpus();
    shell.run(
        "mkdir $OUT/{data,grid}; cp digits/sample/sample1.wav $OUT/grid
         echo sample1 digits/sample/sample1.wav > $OUT/data/wav.scp",
    );
    let dictionary = "--dictionary=digits/lang/lexicon.txt $OUT/gmm";
    let whole = words(&shell.text(&ctm(&format!("{dictionary} $OUT/corpus/ann/sample1.wav"))));
    let cut = whole[3].start;
    shell.write(
        "data/segments",
        format!("a sample1 0 {cut}\nb sample1 {cut} -1\n"),
    );
    shell.write("data/text", "b one five nine\na THREE ONE FOUR\n");
    let end = (std::fs::metadata("testdata/digits/sample/sample1.wav")
        .unwrap()
        .len() as f64)
        / 16000.0;
    let grid = text_grid(&[
        ["Zoë", &format!("0 {cut} \"three one four\"")],
        ["Notes", "0 1 \"not said\""],
        ["B", &format!("{cut} {end} \"one five nine\"")],
    ]);
    let utf16 = "\u{feff}".encode_utf16().chain(grid.encode_utf16());
    shell.write(
        "grid/sample1.TextGrid",
        Vec::from_iter(utf16.flat_map(u16::to_be_bytes)),
    );

    let of_data = words(&shell.text(&ctm(&format!("{dictionary} $OUT/data"))));
    assert_near(&of_data, &whole, 0.1);
    let of_grid = words(&shell.text(&ctm(&format!("{dictionary} $OUT/grid"))));
    assert_near(&of_grid, &of_data, 0.0);

    // Into the corpus itself, twice.
    let before = shell.bytes("cat $OUT/grid/sample1.TextGrid");
    let script = format!("{ALIGN} $OUT/gmm $OUT/grid $OUT/grid/.");
    let aligned = shell.text(&format!(
        "{script}; {script}; cat $OUT/grid/sample1_aligned.TextGrid"
    ));
    assert_contains(&aligned, &["\"Zoë - words\"", "\"B - phones\""]);
    assert_eq!(shell.bytes("cat $OUT/grid/sample1.TextGrid"), before);
}

#[test]
fn the_run_goes_on_past_bad_input_and_sums_it_up() {
    let shell = shell_with_corpus();
    shell.run(
        "cd $OUT/corpus/bob
         for name in alone long latin wrong odd; do cp sample3.wav $name.wav; done
         echo no audio > noise.wav; echo two > noise.lab",
    );
    shell.write("corpus/bob/long.lab", "seven ".repeat(100));
    shell.write("corpus/bob/latin.lab", b"six\nz\xe9ro two");
    shell.write("corpus/bob/wrong.lab", "nine five one");
    shell.write("corpus/bob/odd.lab", "six zero two Zwei zwei [noise]");
    let run = shell.output(&format!(
        "{ALIGN} --retry-beam=400 $OUT/gmm $OUT/corpus $OUT/aligned"
    ));
    assert_eq!(run.status.code(), Some(ERROR_STATUS));
    let parts = [
        "alone.wav: it has no transcript",
        "long.lab: the transcript is too long for its audio",
        "latin.lab, line 2: the text is not UTF-8",
        "noise.wav, byte",
        "Aligned 5 of 8 utterances",
        "Failed on bob/latin",
        "zwei (2)",
        "3 failed and 5 succeeded",
    ];
    assert_contains(&String::from_utf8_lossy(&run.stderr), &parts);
    assert_eq!(
        shell.text("ls $OUT/aligned/bob | cut -d. -f1 | xargs"),
        "odd sample3 wrong\n"
    );
    assert_eq!(
        shell.text("cat $OUT/aligned/unknown_words.csv"),
        "word,count\nzwei,2\n"
    );
    let worst = shell.text("grep ',$' $OUT/aligned/alignment_fit.csv | cut -d, -f1 | sed -n 1p");
    assert_eq!(worst, "bob/wrong\n");
}

#[test]
fn files_that_do_not_fit_each_other_are_refused() {
    let shell = shell_with_corpus();
    shell.write("other.dict", "six s ɪ k s\ntwo t u\n");
    let corpus = "$OUT/corpus $OUT/aligned";
    let other = format!("jebena align --dictionary=$OUT/other.dict $OUT/gmm {corpus}");
    shell.refuses(&other, &["other.dict", "a phone that the model lacks"]);
    shell.refuses(
        &format!("jebena align $OUT/gmm {corpus}"),
        &["gmm", "--dictionary"],
    );
    let untranscribed = format!("{ALIGN} $OUT/gmm digits/sample/sample1.wav $OUT/aligned");
    shell.refuses(&untranscribed, &["sample1.wav", ".lab"]);
    shell.run("head -20 digits/lang/phones.txt > $OUT/few; mv -f $OUT/few $OUT/gmm/phones.txt");
    shell.refuses(
        &format!("{ALIGN} $OUT/gmm {corpus}"),
        &["phones.txt", "phone 20"],
    );
}
