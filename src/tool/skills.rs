//! Agent Skills: `skills/<name>/SKILL.md`. The prompt names them, and a tool loads one.

use crab_store::memory::{Kind, Note, split_front_matter};
use crab_store::workspace::Workspace;

pub struct Skill {
    /// That of its folder.
    pub name: String,
    pub description: String,
    pub(super) body: String,
}

/// By name. One with no description is passed over, as the format says.
pub fn all(workspace: &Workspace) -> Vec<Skill> {
    let folders = std::fs::read_dir(workspace.path("skills")).into_iter().flatten().flatten();
    let mut skills: Vec<Skill> = folders.filter_map(|folder| read(workspace, folder.file_name().to_str()?)).collect();
    skills.sort_by(|a, b| a.name.cmp(&b.name));
    skills
}

fn read(workspace: &Workspace, name: &str) -> Option<Skill> {
    let text = workspace.read(format!("skills/{name}/SKILL.md")).ok().flatten().filter(|_| !name.starts_with('.'))?;
    let note = Note::parse(name.as_ref(), Kind::Knowledge, &text);
    // Real skills often have an unquoted colon there, which is not YAML.
    let as_typed = || split_front_matter(&text).0.lines().find_map(|line| line.strip_prefix("description:"));
    let description = crab_store::text::one_line(note.text("description").or_else(as_typed)?);
    (!description.is_empty()).then(|| Skill { name: name.into(), description, body: note.prose() })
}
