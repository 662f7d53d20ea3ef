//! Runs the commands of the README and the manual as they are written.
//!
//! Each page runs in a folder of its own. That has a copy of the test data, and the digit models and
//! recordings under the names that the pages give to a reader's own. An `sh` block must succeed. In a
//! `console` block each command follows `$ `, and must print the lines that follow it, up to any `...`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::align::META;
use crate::folder_layouts::zip_of;
use crate::shell::{Shell, testdata};

/// A command with one of these needs more than jebena and bash. `python/tests/test_manual.py` reads
/// this list, and accounts for each such command.
const NEEDS_MORE: [&str; 5] = ["cargo ", "pip ", "npm ", "python3 ", "steps/"];

const READERS_FILES: &str = r#"
    cp -r . $OUT/testdata; chmod -R u+w $OUT/testdata; cd $OUT
    digits=$OUT/testdata/digits
    mkdir -p exp data/test corpus interviews egs/wsj/s5
    for model in vosk-model vosk-model-small-en-us exp/tri3 chain; do ln -s $digits/chain $model; done
    ln -s $digits/speakers/recipe vosk-model-spk-0.4
    ln -s $digits/speakers/call.wav meeting.wav
    ln -s $digits/chain/{final.mdl,conf,graph,graph/HCLG.fst,graph/words.txt} $digits/words/G.carpa .
    ln -s $digits/words/G.fst G_words.fst
    cp $digits/words/all.lat 1.lats; gzip -c 1.lats > lat.1.gz
    cp $digits/lang/lexicon.txt english_us_arpa.dict
    for name in talk.mp3 chapter1.mp3 corpus/one.wav interviews/one.wav; do cp $digits/sample/sample1.wav $name; done
    echo three one four one five nine | tee chapter1.txt > corpus/one.lab
    sed "s| | $digits/|" $digits/sample/wav.scp | tee wav.scp > data/test/wav.scp
    cp $digits/sample/{spk2utt,utt2spk} .
    printf 'a one two three\nb four\nc five\n' > text
    printf 'a one six three seven\nb four\n' > hypotheses
"#;

/// The page on adaptation calls a GMM `final.mdl`, and has a first pass's alignments.
const GMM_FILES: &str = r#"
    rm final.mdl; ln -s $digits/gmm/final.mdl final.mdl; ln -s final.mdl final.alimdl
    cp $digits/sample/gmm.ali first.ali
    copy-feats ark:$digits/sample/lda.ark ark,scp:feats.ark,feats.scp
"#;

/// Stands in for a microphone, with half a second of silence.
const RECORDER: &str = "arecord() { head -c 16000 /dev/zero; }";

struct Block {
    language: String,
    lines: Vec<String>,
}

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = fs::read_dir(root.join("docs")).unwrap();
    let mut pages: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    pages.retain(|page| page.extension().is_some_and(|ending| ending == "md"));
    pages.push(root.join("README.md"));
    pages
}

fn shell_blocks(page: &str) -> Vec<Block> {
    let fenced = page.split("\n```").skip(1).step_by(2);
    let block_of = |text: &str| {
        let mut lines = text.lines().map(str::to_owned);
        Block {
            language: lines.next().unwrap(),
            lines: lines.collect(),
        }
    };
    let blocks = fenced.map(block_of);
    blocks
        .filter(|block| ["sh", "console"].contains(&&*block.language))
        .collect()
}

/// The lines as a script, without the commands that need more than this test has.
fn script_of(lines: &[String]) -> String {
    let commands = lines.split_inclusive(|line| !line.ends_with(['\\', '|']));
    let commands = commands.map(|lines| lines.join("\n") + "\n");
    commands
        .filter(|command| !NEEDS_MORE.iter().any(|word| command.contains(word)))
        .collect()
}

fn mfa_zip() -> Vec<u8> {
    let member = |name: &str, file: &str| {
        let bytes = fs::read(testdata().join("digits").join(file)).unwrap();
        (format!("acoustic/{name}"), bytes)
    };
    zip_of(vec![
        member("final.mdl", "gmm/final.mdl"),
        member("tree", "gmm/tree"),
        member("lda.mat", "gmm/final.mat"),
        member("phones.txt", "lang/phones.txt"),
        ("acoustic/meta.json".to_owned(), META.into()),
    ])
}

fn run_block(shell: &Shell, block: &Block) {
    let start = format!("cd $OUT; export HOME=$OUT; {RECORDER}\n");
    if block.language == "sh" {
        return shell.run(&(start + &script_of(&block.lines)));
    }
    let mut script = start;
    let mut shown = String::new();
    for line in &block.lines {
        match line.strip_prefix("$ ") {
            Some(command) => script += &format!("{command}\n"),
            None => shown += &format!("{line}\n"),
        }
    }
    let printed = shell.text(&script);
    match shown.strip_suffix("...\n") {
        Some(beginning) => assert!(printed.starts_with(beginning), "{script}printed\n{printed}"),
        None => assert_eq!(printed, shown, "{script}"),
    }
}

#[test]
fn the_commands_of_each_page_work() {
    let mut block_count = 0;
    for page in pages() {
        let blocks = shell_blocks(&fs::read_to_string(&page).unwrap());
        if blocks.is_empty() {
            continue;
        }
        println!("{}", page.display());
        let shell = Shell::new();
        let own_files = if page.ends_with("alignment-tools.md") {
            GMM_FILES
        } else {
            ""
        };
        shell.run(&format!("{READERS_FILES}{own_files}"));
        shell.write("english_us_arpa.zip", mfa_zip());
        for block in &blocks {
            run_block(&shell, block);
        }
        block_count += blocks.len();
    }
    assert!(block_count > 20, "only {block_count} blocks were found");
}

#[test]
fn no_command_of_jebenas_hides_in_an_indented_block() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let unfenced = text.split("\n```").step_by(2);
        for line in unfenced.flat_map(str::lines) {
            let is_command = line.starts_with("    jebena ") || line.starts_with("    $ ");
            let is_synopsis = line.contains("[OPTIONS]");
            assert!(!is_command || is_synopsis, "{}: {line}", page.display());
        }
    }
}
