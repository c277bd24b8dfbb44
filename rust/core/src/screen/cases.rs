//! Tables of screens, and what must be read from each. Those in `captures` are from Claude Code
//! 2.1.358 and Codex 0.169.0, by `capture-pane -e`.

use super::view::View;
use super::{AgentScreen, InputStyle, question};

macro_rules! captured {
    ($name:literal) => {
        include_str!(concat!("captures/", $name, ".txt"))
    };
}

fn ruled() -> InputStyle {
    InputStyle {
        marker: '❯',
        mode_markers: vec!['!'],
        rule: Some('─'),
        hints: vec![("Try \"".into(), "\"".into())],
        ..InputStyle::default()
    }
}

fn unruled() -> InputStyle {
    InputStyle {
        marker: '›',
        mode_markers: vec!['!'],
        always_hints: true,
        startup_notices: vec!["Waiting for startup".into()],
        ..InputStyle::default()
    }
}

#[test]
fn real_screens_give_their_drafts_and_menus() {
    // A menu is given by its number of labels, the start of the first, and whether it has keys.
    for (capture, style, draft, menu) in [
        (captured!("claude-empty"), ruled(), Some(""), None),
        (captured!("claude-working"), ruled(), Some(""), None),
        (captured!("claude-draft"), ruled(), Some("first line\n  second line"), None),
        (captured!("claude-shell"), ruled(), Some("!\u{a0}ls"), None),
        (captured!("claude-permission"), ruled(), None, Some((4, "Yes", true))),
        (captured!("claude-model"), ruled(), None, Some((5, "Default (recommended)", true))),
        (captured!("claude-trust"), ruled(), None, Some((2, "No, exit", false))),
        (captured!("codex-empty"), unruled(), Some(""), None),
        (captured!("codex-working"), unruled(), Some(""), None),
        (captured!("codex-draft"), unruled(), Some("first line\n  second line"), None),
        (captured!("codex-shell"), unruled(), Some("! ls"), None),
        (captured!("codex-permission"), unruled(), None, Some((3, "Yes, proceed (y)", true))),
        (captured!("codex-model"), unruled(), None, Some((8, "GPT-6.1-Sol", true))),
    ] {
        let screen = AgentScreen::parse(capture, &style);
        let shown = screen.rows.join("\n");
        let found = screen.menu.as_ref().map(|it| {
            let name = it.labels[0].split("  ").next().unwrap().trim_end_matches(" ✔");
            (it.labels.len(), name, it.has_keys)
        });
        assert_eq!((screen.draft.as_deref(), found), (draft, menu), "{shown}");
        assert!(!shown.contains('\x1b'), "{shown}");
        let view = View { rows: screen.rows, ..View::default() };
        assert!(menu.is_none() || question::is_shown_from(&view, 0), "{shown}");
    }
}

#[test]
fn only_a_whole_menu_at_the_lowest_marker_counts() {
    // A menu is given by its labels, its first row, and the number that is marked.
    for (capture, expected) in [
        ("Sure?\n  1. Yes\n❯ 2. No\nEsc to cancel", Some(("Yes|No", 1, 2))),
        ("│ ❯ 1. Yes │\n│   2. No  │\nenter to confirm", Some(("Yes|No", 0, 1))),
        ("1. old\n2. list\n› 1. Yes\n  2. No\nesc\nto quit", Some(("Yes|No", 2, 1))),
        ("› 1. Yes\n     5. of them\n  2. No\nesc to cancel", Some(("Yes|No", 0, 1))),
        ("Theme\n   Dark\n ❯ ✔ Light\n     Auto\nenter to select", Some(("Light|Auto", 2, 1))),
        ("Trust?\n   No\n ❯ Yes\nenter to confirm", Some(("No|Yes", 1, 2))),
        ("Use\n    [✔] a\n  ❯ [ ] b\n    Go\n\n  Space to select", Some(("[✔] a|[ ] b|Go", 1, 2))),
        ("Use\n    [✔] a\n  ❯ Go\n  Space to select", Some(("[✔] a|Go", 1, 2))),
        ("❯ [ ] a draft\n  Space to select", None),
        ("❯ 1. Yes\n  2. No", None),
        ("❯ 1. Yes\n  2. No\nescape to cancel", None),
        ("❯ 1. Yes\n  2. No\ncancel with esc", None),
        ("❯ 2. No\nesc to cancel", None),
        ("> 1. Yes\n  2. No\nesc to cancel", None),
        ("❯ a draft\n  of two lines\nesc to cancel", None),
        ("❯ 1. Yes\n  2. No\nesc to cancel\n❯\nesc to cancel", None),
        ("", None),
    ] {
        let menu = AgentScreen::parse(capture, &ruled()).menu;
        let found = menu.map(|it| (it.labels.join("|"), it.first_row, it.marked));
        assert_eq!(found.as_ref().map(|it| (&*it.0, it.1, it.2)), expected, "{capture}");
    }
}

#[test]
fn anything_like_a_menu_or_a_question_holds_a_key_back() {
    for (capture, is_shown) in [
        ("> Yes\n  No", true),
        ("  No\n→ Yes", true),
        ("Sure?\n▶ Yes", true),
        ("Overwrite (y/n)", true),
        ("↑/↓ to navigate", true),
        ("> one\n> two", false),
        ("Sure?\n>", false),
        ("> a quotation\nand more", false),
    ] {
        let view = View { rows: capture.lines().map(String::from).collect(), ..View::default() };
        assert_eq!(question::is_shown_from(&view, 0), is_shown, "{capture}");
    }
}

#[test]
fn an_input_between_rules_is_empty_only_if_it_holds_a_hint_at_most() {
    for (input, draft) in [
        ("❯", Some("")),
        ("\x1b[2m❯ a hint\n  that wraps\x1b[0m", Some("")),
        ("❯ \x1b[7mA\x1b[0;2m hint", Some("A ")),
        ("❯ \x1b[7mT\x1b[0;2mhe hint", Some("")),
        ("❯ Try \"this\"", Some("")),
        ("❯ Try \"this\" now", Some("Try \"this\" now")),
        ("❯ Try \"this\n  and that\"", Some("Try \"this\n  and that\"")),
        ("❯ ty\x1b[2mped", Some("ty")),
        ("❯ \x1b[2mhint\x1b[22m!", Some("!")),
        ("❯ \x1b[38;5;2mgreen", Some("green")),
        ("❯ \x1b[38;2;2;2;2mblack", Some("black")),
        ("❯ \x1b[38;2;1;1;1;2mhint", Some("")),
        ("❯ \x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\", Some("link")),
        ("❯\n", Some("\n")),
        ("!", Some("!")),
        ("❯ 1. Enter a name\n  2. Enter to submit", Some("1. Enter a name\n  2. Enter to submit")),
        ("\x1b[2msomething else", None),
        (" Bash command", None),
    ] {
        let screen = AgentScreen::parse(&format!("❯ earlier\n───\n{input}\n───\n"), &ruled());
        assert_eq!(screen.draft.as_deref(), draft, "{input:?}");
    }
    assert_eq!(AgentScreen::parse("───\n❯\n", &ruled()).draft, None);
    assert_eq!(AgentScreen::parse("───\n───\n", &ruled()).draft, None);
}

#[test]
fn an_input_that_always_hints_is_empty_only_with_its_hint() {
    for (capture, draft) in [
        ("› \x1b[2mAsk", Some("")),
        ("›\x1b[2mAsk", Some("Ask")),
        ("› Ask", Some("Ask")),
        ("›", Some("\n")),
        ("› one\n  two\n\n  footer", Some("one\n  two")),
        ("! \x1b[2mhint", Some("! hint")),
        ("\x1b[2m› an earlier prompt", None),
        ("› \x1b[2mAsk\nWaiting for startup", None),
        ("› 1. Yes\n  2. No\nesc to cancel", None),
    ] {
        assert_eq!(AgentScreen::parse(capture, &unruled()).draft.as_deref(), draft, "{capture:?}");
    }
}
