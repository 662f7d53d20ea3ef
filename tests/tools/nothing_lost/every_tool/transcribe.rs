use super::Topic;

pub const TOPIC: Topic = Topic {
    files: "cp -r digits/look-ahead $OUT/phrase-graph; echo six zero two > $OUT/phrases",
    cases: &[
        "transcribe chain wav.scp >> @",
        "transcribe --graph=phrase-graph --grammar=phrases chain sample3.wav >> @",
    ],
};
