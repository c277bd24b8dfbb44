//! Words that a shell completes in one way at its main prompt, and in another way elsewhere. Pure.
//!
//! A question is typed into an empty line, with a Tab after each word that is to be completed.

use super::answers::{Found, erase, through};

/// The most characters that completion adds to a question.
const GROWTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Question {
    /// Whether this is bash at its main prompt. Only there does bash treat a word after an
    /// assignment as a command, and so refuse to complete `/dev/null`. Within `read` it completes
    /// no variable.
    Bash,
    /// The question for a bash before 4.3, which treats only a line's first word as a command.
    OldBash,
    /// Whether the version of bash is before 4.3.
    IsOldBash,
    /// Whether this is zsh at its main prompt, with a Tab that expands parameters, as by default.
    Zsh,
    /// Whether this is zsh at its main prompt, with a Tab that only completes.
    CompletingZsh,
    /// Whether zsh's arrow keys move from one line of a draft to the next. With vi's keys they do
    /// not.
    ZshCrossesLines,
    /// Whether this is fish outside `read`, where it completes no variable. It has no continuation
    /// prompt.
    Fish,
}

/// An expansion that installs the hook that keeps our lines, and no others, out of zsh's history.
/// The question installs the hook, since zsh saves a line before it runs it and cannot delete it
/// later. Without its `&&`, the hook would end a shell that is under `set -e`.
const ZSH_HOOK: &str = "${${functions[_paneproof]::=((argv[(I)*pp_status=*]-1))&&:}:+}\
                        ${${zshaddhistory_functions[(r)_paneproof]::=_paneproof}:+}";
/// Expands to `dev` unless zsh is running code, such as `vared`, or has read part of a command.
/// Plugins wrap Tab in a function, and only there does `CONTEXT` say what the line is for.
const ZSH_STATE: &str =
    "${${${${ZSH_EVAL_CONTEXT:+${CONTEXT-x}}#start}:-${history[$HISTCMD]:+x}}:-dev}";

impl Question {
    pub const ALL: [Self; 7] = {
        use Question::*;
        [Bash, OldBash, IsOldBash, Zsh, CompletingZsh, ZshCrossesLines, Fish]
    };

    /// Returns the keys, and the texts that they may turn into if the answer is yes. Each text is
    /// the whole line or its end.
    fn words(self) -> (String, &'static [&'static str]) {
        let path: &[&str] = &["QQ /dev/nul ", "dev}/null "];
        match self {
            Self::Bash => {
                ("a= /dev/nul\t;;$BASH_VERSIO\t".into(), &["a= /dev/nul;;$BASH_VERSION "])
            }
            Self::OldBash => ("/dev/nul\t;;$BASH_VERSIO\t".into(), &["/dev/nul;;$BASH_VERSION "]),
            Self::IsOldBash => ("a=/${BASH_VERSION%%[34].[012].*}/dev/nul\t".into(), &["/null "]),
            Self::Zsh => (format!("QQ /{ZSH_HOOK}{ZSH_STATE}${{ZSH_NAME}}\t"), &["QQ /devzsh "]),
            Self::CompletingZsh => (format!("QQ /{ZSH_HOOK}{ZSH_STATE}/nul\t"), path),
            Self::ZshCrossesLines => {
                ("QQ /${${(M)$(bindkey -lL main):#*viins*}:-dev}/nul\t".into(), path)
            }
            Self::Fish => ("QQ $FISH_VERSIO\t".into(), &["QQ $FISH_VERSION "]),
        }
    }

    /// Returns the word that ends the question. When it shows, the editor has read the Tab before
    /// it, even if that did nothing.
    fn ending(self) -> String {
        format!("Q{}Z", self as usize)
    }

    pub fn keys(self) -> String {
        self.words().0 + &self.ending()
    }

    /// Returns the answer, and the keys that empty the line again. `None` until the answer is
    /// drawn.
    pub fn answer_in(self, typed: &str) -> Option<Found<(bool, String)>> {
        let ((keys, yeses), ending) = (self.words(), self.ending());
        let (head, behind) = through(typed, &ending)?;
        // An editor may wrap a line before the pane's edge, and may add no space to a completion.
        let shown = head.strip_suffix(&ending)?.replace(' ', "");
        let yes = yeses.iter().find(|it| shown.ends_with(&it.replace(' ', "")));
        // The line was empty, so a Backspace too many does no harm.
        let whole = yes.filter(|it| it[..2] == keys[..2]);
        let length = whole.map_or(keys.len() + GROWTH, |it| it.len());
        Some(Found { answer: (yes.is_some(), erase(length + ending.len())), behind })
    }
}
