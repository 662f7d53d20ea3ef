use super::Topic;

pub const TOPIC: Topic = Topic {
    files: "",
    cases: &[],
};
