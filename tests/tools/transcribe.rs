//! `jebena transcribe`: where it finds audio, where it writes, and how it goes on after a failure.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::shell::{CLOSED_OUTPUT_STATUS, ERROR_STATUS, JEBENA, Shell, assert_contains, testdata};

const WAV_HEADER_BYTES: usize = 44;
const BYTES_PER_SECOND: usize = 16000;
const SAID_2: &str = "two seven zero eight";
const SAID_3: &str = "six zero two";

/// A shell whose scripts start in `$OUT`, beside the model `m` and the recordings `2.wav` and `3.wav`.
struct Desk(Shell);

impl Desk {
    fn new() -> Self {
        let shell = Shell::new();
        shell.run(
            "ln -s $PWD/digits/chain $OUT/m
            cp digits/sample/sample2.wav $OUT/2.wav
            cp digits/sample/sample3.wav $OUT/3.wav",
        );
        Self(shell)
    }

    #[track_caller]
    fn text(&self, script: &str) -> String {
        self.0.text(&format!("cd $OUT; {script}"))
    }

    /// What a script that ends with an error prints, and then what it logs.
    #[track_caller]
    fn failure(&self, script: &str) -> [String; 2] {
        let output = self.0.output(&format!("cd $OUT; {script}"));
        assert_eq!(output.status.code(), Some(ERROR_STATUS), "{output:?}");
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    }
}

fn raw_samples(name: &str) -> Vec<u8> {
    let file = std::fs::read(testdata().join("digits/sample").join(name)).unwrap();
    file[WAV_HEADER_BYTES..].to_vec()
}

/// The digit model takes even faint noise for speech.
fn pause(seconds: usize) -> Vec<u8> {
    vec![0; seconds * BYTES_PER_SECOND]
}

#[test]
fn a_folder_gives_a_line_for_each_recording() {
    let shell = Shell::new();
    let said = "cat digits/sample/text";
    shell.assert_same("cd digits; jebena transcribe chain sample/*.wav", said);
    shell.assert_same("cd digits; jebena transcribe chain sample", said);
    shell.assert_same(
        "cd digits; jebena transcribe --num-threads=1 chain sample/wav.scp",
        said,
    );
    assert_eq!(
        shell.text("cd digits; jebena transcribe --shard=2/3 chain scp:sample/wav.scp"),
        format!("sample2 {SAID_2}\n")
    );
}

#[test]
fn no_name_in_a_folder_has_a_special_meaning() {
    let listed = Desk::new().text(
        "mkdir -p in/deep in/.hidden
        cp 3.wav 'in/touch ran |'; cp 3.wav 'in/deep/take[1].WAV'; cp 3.wav in/.hidden/x.wav
        echo notes > in/notes.txt; mkfifo in/pipe.wav; ln -s .. in/deep/up
        jebena transcribe m in
        test ! -e ran",
    );
    assert_eq!(
        listed,
        format!("deep/take[1] {SAID_3}\ntouch_ran_| {SAID_3}\n")
    );
}

#[test]
fn outputs_neither_collide_nor_leave_their_folder() {
    let files = Desk::new().text(
        "mkdir a b; cp 2.wav a/x.wav; cp 3.wav b/x.wav
        echo '../../up 3.wav' > keys.scp
        jebena transcribe --output-dir=o/ut m a/x.wav b/x.wav a keys.scp
        grep -r . o | sort",
    );
    assert_eq!(
        files,
        format!("o/ut/_./_./up.txt:{SAID_3}\no/ut/a/x.txt:{SAID_2}\no/ut/b/x.txt:{SAID_3}\n")
    );
}

#[test]
fn what_is_done_can_be_skipped() {
    let files = Desk::new().text(
        "mkdir o; echo kept > o/2.srt
        jebena transcribe --format=srt --output-dir=o --skip-existing m 2.wav 3.wav
        jebena transcribe --format=srt --output-dir=o --skip-existing m 2.wav 3.wav
        cat o/2.srt o/3.srt",
    );
    assert!(files.starts_with("kept\n1\n00:00:00,"), "{files}");
    assert!(files.ends_with(&format!("\n{SAID_3}\n\n")), "{files}");
}

#[test]
fn each_bad_file_is_named_and_the_rest_are_done() {
    let [printed, log] = Desk::new().failure(
        "echo words > text.wav; head -c 44 3.wav > hollow.wav; mkdir nothing
        jebena transcribe m text.wav absent.wav 3.wav hollow.wav nothing",
    );
    assert_eq!(printed, format!("3 {SAID_3}\n"));
    let causes = [
        "Skipping text: text.wav, byte 0: expected a WAV file",
        "absent.wav: cannot open it",
        "hollow.wav: it holds no samples",
        "nothing: it holds no recordings",
        "ERROR (transcribe) 4 failed and 1 succeeded",
    ];
    assert_contains(&log, &causes);
}

#[test]
fn segments_are_utterances_with_times_in_their_recording() {
    let desk = Desk::new();
    desk.0.write("pause", pause(1));
    let script = "mkdir -p data
        { head -c 4 2.wav; printf '\\xff\\xff\\xff\\xff'; head -c 40 2.wav | tail -c 32; printf '\\xff\\xff\\xff\\xff'
          tail -c +45 2.wav; cat pause; tail -c +45 3.wav; } > call.wav
        echo 'call cat call.wav |' > data/wav.scp
        printf '\\xef\\xbb\\xbfa\\tcall 0 2\\r\\n\\r\\nb call 2.8 -1' > data/segments
        printf 'a left\\nb right\\n' > data/utt2spk";
    assert_eq!(
        desk.text(&format!("{script}; jebena transcribe m data")),
        format!("a {SAID_2}\nb {SAID_3}\n")
    );
    let table = desk.text("jebena transcribe --format=csv m data");
    assert_contains(
        &table,
        &["\ncall,left,word,two,0", "\ncall,right,word,zero,3."],
    );

    let [printed, log] = desk.failure(
        "printf '\\nc call 9 10\\nd other 0 1\\ne call 0 1 1\\nf call x 1\\n' >> data/segments
        jebena transcribe m data",
    );
    assert_eq!(printed.lines().count(), 2);
    let causes = [
        "Skipping c: it lies beyond",
        "data/segments, line 5: wav.scp has no recording other",
        "Skipping e: its recording has no channel 1",
        "line 7: expected a start in seconds",
    ];
    assert_contains(&log, &causes);
}

#[test]
fn standard_input_is_answered_while_it_is_still_open() {
    let mut child = Command::new(JEBENA)
        .args(["transcribe", "--raw-rate=8000", "digits/chain", "-"])
        .current_dir(testdata())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    input.write_all(&raw_samples("sample2.wav")).unwrap();
    input.write_all(&pause(3)).unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), SAID_2);
    input.write_all(&raw_samples("sample3.wav")).unwrap();
    drop(input);
    assert_eq!(lines.next().unwrap().unwrap(), SAID_3);
    assert!(child.wait().unwrap().success());
}

#[test]
fn standard_input_can_be_written_in_every_format() {
    let desk = Desk::new();
    for (format, start) in [
        (
            "json",
            "{\"name\":\"stdin\",\"duration\":1.496625,\"text\":\"six",
        ),
        ("ctm", "stdin 1 0."),
        ("webvtt", "WEBVTT\n\n00:00:00."),
        ("TextGrid", "File type = \"ooTextFile\""),
    ] {
        let text = desk.text(&format!("jebena transcribe --format={format} m - < 3.wav"));
        assert!(text.starts_with(start) && text.contains("zero"), "{text}");
    }
}

#[test]
fn a_long_recording_is_cut_between_words_and_keeps_its_times() {
    let desk = Desk::new();
    let mut round = [raw_samples("sample2.wav"), pause(4)].concat();
    round.truncate(5 * BYTES_PER_SECOND);
    desk.0.write("long.raw", round.repeat(25));
    let ctm = desk.text("jebena transcribe --raw-rate=8000 --format=ctm m long.raw");
    let rows: Vec<Vec<&str>> = ctm.lines().map(|row| row.split(' ').collect()).collect();
    assert_eq!(rows.len(), 100);
    for (round, rows) in rows.chunks(4).enumerate() {
        let words: Vec<&str> = rows.iter().map(|row| row[4]).collect();
        assert_eq!(words.join(" "), SAID_2);
        let last_start = rows[3][2].parse::<f64>().unwrap() - 5.0 * round as f64;
        assert!((1.0..1.7).contains(&last_start), "{rows:?}");
    }
}

#[test]
fn an_experiment_folder_takes_its_graph_from_elsewhere() {
    let words = Shell::new().text(
        "mkdir $OUT/exp $OUT/graph; cp digits/nnet1/{final*,*.co*} $OUT/exp
        cp digits/nnet1/{HCLG.fst,words.txt} $OUT/graph
        jebena transcribe --graph=$OUT/graph $OUT/exp digits/sample/sample2.wav",
    );
    assert_eq!(words, format!("sample2 {SAID_2}\n"));
}

#[test]
fn a_grammar_limits_the_words() {
    let shell = Shell::new();
    shell.write("phrases", "\u{feff}too seven\r\n\r\nzero\tate eleventy");
    let printed = shell.text(
        "jebena transcribe --graph=digits/look-ahead --grammar=$OUT/phrases digits/chain digits/sample/sample2.wav 2>&1",
    );
    assert_contains(
        &printed,
        &["lacks the word eleventy", "sample2 too seven zero ate\n"],
    );
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    let desk = Desk::new();
    for (arguments, cause) in [
        ("--format=srt m 2.wav 3.wav", "--output-dir"),
        ("--format=doc m 2.wav", "text, json, ctm"),
        ("--skip-existing m 2.wav", "needs --output-dir"),
        ("--grammar=m/graph/words.txt m 2.wav", "HCLr.fst"),
        ("--shard=1/2 m - < 2.wav", "--shard"),
        ("--beam=-1 m 2.wav", "--beam"),
        ("m --format=srt", "options go before"),
        ("--output-dir=2.wav m 3.wav", "cannot make the folder"),
    ] {
        let script = format!("cd $OUT; jebena transcribe {arguments}");
        desk.0.refuses(&script, &[cause]);
    }
    let [_, log] = desk.failure("cp 3.wav x.txt; jebena transcribe --output-dir=. m x.txt");
    assert_contains(&log, &["it is being read"]);
    desk.0.run("cmp $OUT/3.wav $OUT/x.txt");
}

#[test]
fn a_closed_output_ends_the_run() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = Command::new(JEBENA)
        .args(["transcribe", "digits/chain", "digits/sample/sample3.wav"])
        .current_dir(testdata())
        .stdout(writer)
        .status();
    assert_eq!(status.unwrap().code(), Some(CLOSED_OUTPUT_STATUS));
}
