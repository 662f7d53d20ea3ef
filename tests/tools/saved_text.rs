//! The text files of words and phones, as editors really save them.

use std::fs;

use crate::shell::{Shell, assert_contains, testdata};

/// A file, and a script that prints what jebena makes of it as `$OUT/saved`.
struct Use {
    text: String,
    script: &'static str,
}

const TEXT_GRID: &str = "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\n0\n1.2\n<exists>\n1\n\
    \"IntervalTier\"\n\"ann\"\n0\n1.2\n1\n0\n1.2\n\"six zero two\"\n";

fn uses() -> Vec<Use> {
    let of_file = |name: &str, script| Use {
        text: fs::read_to_string(testdata().join("digits").join(name)).unwrap(),
        script,
    };
    vec![
        of_file(
            "lang/lexicon.txt",
            "jebena align --format=ctm --dictionary=$OUT/saved $OUT/gmm $OUT/labelled $OUT/ctm
             cat $OUT/ctm/a.ctm",
        ),
        of_file(
            "chain/graph/words.txt",
            "cp $OUT/saved $OUT/graph/words.txt
             jebena transcribe --graph=$OUT/graph digits/chain digits/sample/sample3.wav",
        ),
        of_file(
            "chain/graph/phones/word_boundary.int",
            "lattice-align-words $OUT/saved digits/chain/final.mdl ark:digits/words/best.lat ark,t:-",
        ),
        Use {
            text: "six zero two\none\n".into(),
            script: "jebena transcribe --graph=digits/look-ahead --grammar=$OUT/saved \
                     digits/chain digits/sample/sample3.wav",
        },
        Use {
            text: TEXT_GRID.into(),
            script:
                "cp $OUT/saved $OUT/timed/a.TextGrid
                     jebena align --format=ctm digits/chain $OUT/timed $OUT/ctm; cat $OUT/ctm/a.ctm",
        },
    ]
}

#[test]
fn each_reads_as_the_clean_file_does_or_names_its_encoding() {
    let shell = Shell::new();
    shell.run(
        "mkdir $OUT/{labelled,timed,graph}; cp digits/chain/graph/HCLG.fst $OUT/graph
         cp -r digits/gmm $OUT; chmod u+w $OUT/gmm; cp digits/lang/phones.txt $OUT/gmm
         for corpus in labelled timed; do cp digits/sample/sample3.wav $OUT/$corpus/a.wav; done
         echo six zero two > $OUT/labelled/a.lab",
    );
    for Use { text, script } in uses() {
        let script = &format!("rm -rf $OUT/ctm; {script}");
        shell.write("saved", &text);
        let clean = shell.text(script);

        let from_windows = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
        let untidy = text.replace('\n', " \t\n") + "\n\n";
        for saved in [&from_windows, &untidy] {
            shell.write("saved", saved);
            assert_eq!(shell.text(script), clean, "{script}");
        }

        let in_utf16: Vec<u8> = from_windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        shell.write("saved", in_utf16);
        let output = shell.output(script);
        if output.stdout != clean.as_bytes() {
            assert!(!output.status.success(), "{script}");
            assert_contains(&String::from_utf8_lossy(&output.stderr), &["UTF-16"]);
        }
    }
}
