//! What code can tell about a sentence before a small model sees it.

pub(super) fn is_statement(sentence: &str) -> bool {
    !sentence.ends_with('?')
}
