//! A brief's parts, and how they are laid out.

use crate::schedule::Nudge;

pub(super) struct Line {
    pub text: String,
    /// What a model is shown in its place, if someone else may have worded it.
    pub stand_in: Option<String>,
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Self { text, stand_in: None }
    }
}

pub struct Brief {
    pub(super) day: String,
    pub(super) opening: Option<String>,
    /// Under their headings. None is empty.
    pub(super) sections: Vec<(String, Vec<Line>)>,
    /// On what could not be read.
    pub(super) remarks: Vec<String>,
    /// What it has brought up, which then needs no message of its own.
    pub nudges: Vec<Nudge>,
}

impl Brief {
    pub fn is_outside(&self) -> bool {
        self.sections.iter().flat_map(|(_, lines)| lines).any(|line| line.stand_in.is_some())
    }
}

impl std::fmt::Display for Brief {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.opening {
            _ if self.sections.is_empty() && self.remarks.is_empty() => {
                return write!(out, "Nothing is planned for {}.", self.day);
            }
            Some(opening) => write!(out, "{}. {opening}", self.day)?,
            None => write!(out, "{}.", self.day)?,
        }
        for (heading, lines) in &self.sections {
            write!(out, "\n\n**{heading}**")?;
            lines.iter().try_for_each(|line| write!(out, "\n- {}", line.text))?;
        }
        self.remarks.iter().try_for_each(|remark| write!(out, "\n\n{remark}"))
    }
}
