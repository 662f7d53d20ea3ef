use super::*;
use crate::io::{Context, MemoryFiles};

fn transcript(duration: f64, words: Vec<Word>) -> Transcript {
    Transcript::new("talk", duration, vec![Utterance::new(0.0, duration, words)])
}

/// Words of 0.3 s. Each `.` is a pause of 0.15 s.
fn spoken(text: &str) -> Transcript {
    let mut words = Vec::new();
    let mut time = 0.0;
    for word in text.split(' ') {
        if word == "." {
            time += 0.15;
        } else {
            words.push(Word::new(word, time, time + 0.3));
            time += 0.3;
        }
    }
    transcript(time, words)
}

/// Two speakers who overlap, with phones and scores.
fn dialogue() -> Transcript {
    let mut hi = Word::new("hi", 0.1, 0.1 + 0.2);
    hi.phones = vec![Phone::new("HH", 0.1, 0.2), Phone::new("AY", 0.2, 0.1 + 0.2)];
    hi.phones[1].gop = Some(-1.5);
    let mut oh = Word::new("oh", 0.05, 0.5);
    oh.confidence = Some(0.75);
    let mut utterances = vec![
        Utterance::new(0.0, 0.4, vec![hi]),
        Utterance::new(0.0, 0.6, vec![oh]),
    ];
    utterances[0].speaker = Some("a".to_owned());
    utterances[1].speaker = Some("b".to_owned());
    Transcript::new("my talk", 2.0, utterances)
}

fn cue_lines(transcript: &Transcript) -> Vec<Vec<String>> {
    let cues = cues::cues(transcript).into_iter();
    cues.map(|cue| cue.lines).collect()
}

#[test]
fn each_format_of_rows_holds_a_dialogue() {
    let dialogue = dialogue();
    assert_eq!(dialogue.render(Format::Text), "hi\noh\n");
    assert_eq!(
        Renderer::for_named_recordings(Format::Text).render(&dialogue),
        "my_talk hi oh\n"
    );
    assert_eq!(
        dialogue.render(Format::Ctm),
        "my_talk 1 0.050 0.450 oh 0.750\nmy_talk 1 0.100 0.200 hi\n"
    );
    assert_eq!(
        dialogue.render(Format::Csv),
        "recording,speaker,type,label,start,end,confidence,gop\n\
         my talk,a,word,hi,0.1,0.3,,\n\
         my talk,a,phone,HH,0.1,0.2,,\n\
         my talk,a,phone,AY,0.2,0.3,,-1.500\n\
         my talk,b,word,oh,0.05,0.5,0.750,\n"
    );
}

#[test]
fn json_is_one_line_with_all_facts() {
    let line = dialogue().render(Format::Json);
    assert_eq!(line.lines().count(), 1);
    let value: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!(value["text"], "hi oh");
    let first_word = &value["utterances"][0]["words"][0];
    assert_eq!(first_word["end"], 0.3);
    assert_eq!(first_word["phones"][1]["gop"], -1.5);
    assert_eq!(value["utterances"][1]["words"][0]["confidence"], 0.75);
}

#[test]
fn subtitles_name_speakers_and_stay_long_enough_to_read() {
    assert_eq!(
        dialogue().render(Format::Vtt),
        "WEBVTT\n\n00:00:00.050 --> 00:00:00.500\n<v b>oh\n\n00:00:00.100 --> 00:00:01.100\n<v a>hi\n\n"
    );
    let late = transcript(3700.0, vec![Word::new("late", 3659.9996, 3662.0)]);
    assert_eq!(
        late.render(Format::Srt),
        "1\n01:01:00,000 --> 01:01:02,000\nlate\n\n"
    );
}

#[test]
fn a_header_comes_once_and_cues_are_numbered_throughout() {
    let mut srt = Renderer::for_one_recording(Format::Srt);
    srt.render(&spoken("one . . . . two"));
    assert!(srt.render(&spoken("three")).starts_with("3\n"));
    let mut csv = Renderer::for_named_recordings(Format::Csv);
    csv.render(&spoken("one"));
    assert_eq!(csv.render(&spoken("two")), "talk,,word,two,0,0.3,,\n");
}

#[test]
fn cues_end_at_clear_pauses_or_else_at_the_longest() {
    assert_eq!(
        cue_lines(&spoken("one . two . . . . three")),
        [["one two"], ["three"]]
    );
    let ten = ["seventeen"; 5].join(" ") + " . " + &["seventeen"; 5].join(" ");
    let five = ["seventeen seventeen", "seventeen seventeen seventeen"];
    assert_eq!(cue_lines(&spoken(&ten)), [five, five]);
}

#[test]
fn cues_of_any_speech_can_be_read_and_lose_no_word() {
    let words = (0..2000_usize).map(|index| match index * index % 23 {
        0 => ".".to_owned(),
        length => "x".repeat(length),
    });
    let transcript = spoken(&words.collect::<Vec<_>>().join(" "));
    let cues = cues::cues(&transcript);
    for (cue, next) in cues.iter().zip(&cues[1..]) {
        assert!(cue.lines.len() <= 2 && cue.lines.iter().all(|line| line.len() <= 42));
        assert!(cue.end - cue.start <= 7.0 && cue.end <= next.start);
    }
    assert_eq!(cue_lines(&transcript).concat().join(" "), transcript.text());
}

#[test]
fn words_stay_text() {
    let odd = spoken("<unk> --> {\\an8} &lt; a\n\nb");
    assert!(
        odd.render(Format::Srt)
            .ends_with("\n＜unk＞ --＞ ｛＼an8｝ ＆lt; a b\n\n")
    );
    assert!(
        odd.render(Format::Vtt)
            .ends_with("\n&lt;unk&gt; --&gt; {\\an8} &amp;lt; a b\n\n")
    );
    assert_eq!(odd.render(Format::Ctm).lines().count(), 5);
    assert_eq!(rows::csv_field("=1+1"), "'=1+1");
    assert_eq!(rows::csv_field("@\"a\",b"), "\"'@\"\"a\"\",b\"");
}

fn intervals(tier: &Tier) -> Vec<(f64, f64, &str)> {
    let intervals = tier.intervals.iter();
    intervals
        .map(|interval| (interval.start, interval.end, &*interval.text))
        .collect()
}

#[test]
fn a_text_grid_tiles_each_tier_and_reads_back() {
    let grid = TextGrid::of(&dialogue());
    let names: Vec<&str> = grid.tiers.iter().map(|tier| &*tier.name).collect();
    assert_eq!(
        names,
        ["a - words", "a - phones", "b - words", "b - phones"]
    );
    assert_eq!(
        intervals(&grid.tiers[0]),
        [(0.0, 0.1, ""), (0.1, 0.3, "hi"), (0.3, 2.0, "")]
    );
    assert_eq!(intervals(&grid.tiers[3]), [(0.0, 2.0, "")]);
    assert_eq!(TextGrid::parse(&grid.to_string()).unwrap(), grid);
}

#[test]
fn words_that_overlap_or_have_no_length_keep_an_interval() {
    let words = vec![
        Word::new("\"a\"", 0.0, 0.6),
        Word::new("b", 0.5, 0.5),
        Word::new("c", 0.55, 1.25),
    ];
    let file = transcript(1.0, words).render(Format::TextGrid);
    let grid = TextGrid::parse(&file).unwrap();
    assert_eq!(grid.end, 1.25);
    assert_eq!(
        intervals(&grid.tiers[0]),
        [(0.0, 0.6, "\"a\""), (0.6, 0.601, "b"), (0.601, 1.25, "c")]
    );
}

const SHORT_FORM: &str = "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\n\
    0\n2.5\n<exists>\n2 ! 3 would be wrong\n\
    \"TextTier\"\n\"tones\"\n0\n2.5\n1\n0.4\n\"H*\"\n\
    \"IntervalTier\"\n\"Zoë\"\n0\n2.5\n2\n0\n1e0\n\"\"\n1\n2.5\n\"say \"\"[1]\"\"\nagain!\"";

#[test]
fn text_grids_are_read_as_praat_saves_them() {
    let marked = format!("\u{feff}{}", SHORT_FORM.replace('\n', "\r\n"));
    let files = [
        SHORT_FORM.as_bytes().to_vec(),
        marked.as_bytes().to_vec(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for bytes in files {
        let mut files = MemoryFiles::default();
        files.insert("a.TextGrid", bytes);
        let context = Context::new().with_files(files);
        let grid = TextGrid::read(&context, "a.TextGrid".as_ref()).unwrap();
        assert_eq!(grid.tiers.len(), 1);
        assert_eq!(grid.tiers[0].name, "Zoë");
        assert_eq!(
            intervals(&grid.tiers[0]),
            [(0.0, 1.0, ""), (1.0, 2.5, "say \"[1]\"\nagain!")]
        );
    }
}

#[test]
fn a_damaged_text_grid_is_an_error_with_its_line() {
    let last_text = SHORT_FORM.rfind("\"say").unwrap();
    for (cut, _) in SHORT_FORM[..last_text + 4].char_indices() {
        assert!(TextGrid::parse(&SHORT_FORM[..cut]).is_err(), "cut at {cut}");
    }
    let error = TextGrid::parse(&SHORT_FORM.replace("0.4", "0,4")).unwrap_err();
    assert_eq!(error.to_string(), "line 13: expected a number, found 0,4");
    assert!(TextGrid::parse(&SHORT_FORM.replace("2 !", "1 !")).is_err());
    assert!(TextGrid::parse(&SHORT_FORM.replace("2 !", "1e18 !")).is_err());
}
