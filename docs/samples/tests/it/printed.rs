//! What the samples have printed. Each test has a thread, and so a text, of its own.

use std::cell::RefCell;

thread_local! {
    static TEXT: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(crate) fn add(line: String) {
    println!("{line}");
    TEXT.with_borrow_mut(|text| *text += &(line + "\n"));
}

pub(crate) fn printed() -> String {
    TEXT.with_borrow(String::clone)
}

#[track_caller]
pub(crate) fn assert_printed(part: &str) {
    assert!(printed().contains(part), "{part:?} was not printed");
}
