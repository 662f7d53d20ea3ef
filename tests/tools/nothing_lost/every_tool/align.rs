use super::Topic;

/// The tool writes into a folder, so there a link leads from the name of its file to the output.
pub const TOPIC: Topic = Topic {
    files: "
        cp -r digits/gmm $OUT/gmm
        cp digits/lang/phones.txt $OUT/gmm
        cp digits/lang/lexicon.txt $OUT
        mkdir $OUT/aligned
        echo six zero two > $OUT/sample3.lab
    ",
    cases: &["align --dictionary=lexicon.txt gmm sample3.wav
        aligned$(ln -sf ../@ aligned/sample3.TextGrid)"],
};
