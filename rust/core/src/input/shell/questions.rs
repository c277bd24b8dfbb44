//! Words that a shell completes in one way at its main prompt, and in another way elsewhere. Pure.
//!
//! A question is typed into an empty line, with a Tab behind each word that is to be completed.

use super::answers::{Found, erase, through};

/// Completions make no question longer by more than this many characters.
const GROWTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Question {
    /// bash takes a word after an assignment for a command, which `/dev/null` cannot be, only at
    /// its main prompt. It completes no variable within `read`.
    Bash,
    /// Before 4.3, bash treats the first word of a line in that way instead.
    OldBash,
    /// Whether the version of bash is one of those.
    IsOldBash,
    /// For a zsh whose Tab expands parameters, as it does by default.
    Zsh,
    /// For a zsh whose Tab only completes.
    CompletingZsh,
    /// Whether zsh's arrows pass from one line of a draft to the next. With vi's keys they do not.
    ZshCrossesLines,
    /// fish has no continuation prompt, and completes no variable within `read`.
    Fish,
}

/// zsh saves a line before it runs it, and cannot delete it later. So the question's expansion
/// installs the hook that keeps our lines, and no others, out of the history. Without its `&&`
/// the hook would end a shell that is under `set -e`.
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

    /// The keys, and how they look if the answer is yes. That is all of the line, or its end.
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

    /// The word that ends the question, by which a Tab that does nothing is seen to have been read.
    fn ending(self) -> String {
        format!("Q{}Z", self as usize)
    }

    pub fn keys(self) -> String {
        self.words().0 + &self.ending()
    }

    /// The answer, and the keys that empty the line again. `None` until the answer has been drawn.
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
