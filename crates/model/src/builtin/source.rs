//! Which files a model's name stands for, and which model `builtin` alone means.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use crab_infer::Safetensors;
use crab_store::workspace::files;
use serde::{Deserialize, Serialize};

use super::Host;
use super::hub::{FetchError, Hub};
use crate::{Progress, Watch};

pub const PREFERRED: &str = "unsloth/Qwen3-4B-Instruct-2507-GGUF";
pub const STAND_IN: &str = "HuggingFaceTB/SmolLM3-3B";

/// The preferred model takes about 4.4 GB with a full context, and the machine has other work.
const MEMORY_FOR_PREFERRED: u64 = 5_500_000_000;
/// The stand-in takes about 3 GB.
const MEMORY_FOR_STAND_IN: u64 = 3_700_000_000;
/// Runs in 2 GB.
const SMALLER: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
/// A file that records which stand-in was chosen, and that the owner was told.
const STAND_IN_RECORD: &str = "stand-in.txt";
/// Of several GGUF files, the first whose name holds one of these is taken.
const QUANTISATIONS: [&str; 5] = ["q4_k_m", "q4_k_s", "q4_0", "q8_0", ""];
/// What safetensors come with. The template is a file of its own only in newer models.
const DESCRIPTIONS: [&str; 3] = ["config.json", "tokenizer.json", "tokenizer_config.json"];
const TEMPLATE: &str = "chat_template.jinja";

/// Canonical paths, so that two names for the same weights are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Weights {
    Gguf(PathBuf),
    Safetensors(Safetensors),
}

/// `name` is a GGUF file, a folder, `owner/repository` or `owner/repository/file.gguf`.
pub async fn find(name: &str, hub: &Hub, watch: Watch<'_>) -> Result<Weights, FetchError> {
    let path = crab_store::config::expand_tilde(Path::new(name))?;
    if path.is_file() {
        return Ok(Weights::Gguf(canonical(&path)?));
    }
    if path.is_dir() {
        return Ok(in_folder(&path, None).with_context(|| format!("cannot use the folder {name}"))?);
    }
    let (repository, file) = on_hub(name)?;
    if let Some(weights) = cached(&repository, file, hub) {
        return Ok(weights);
    }
    let snapshot = hub.download(&repository, |names| needed(names, file), watch).await?;
    Ok(in_folder(&snapshot, file)?)
}

/// The repository that a name stands for, and the file in it if it names one.
pub fn on_hub(name: &str) -> Result<(String, Option<&str>)> {
    let plain = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    };
    let parts: Vec<_> = name.split('/').collect();
    ensure!(
        (2..=3).contains(&parts.len()) && parts.iter().copied().all(plain),
        "the model `{name}` is no file or folder, and no name like owner/repository"
    );
    Ok((parts[..2].join("/"), parts.get(2).copied()))
}

/// The preferred model if this machine can have it, or else the stand-in.
pub async fn find_default(host: &Host, watch: Watch<'_>) -> Result<(&'static str, Weights), FetchError> {
    let hub = &host.hub;
    let record = hub.assets.join(STAND_IN_RECORD);
    let reason = match (host.memory)().filter(|&bytes| bytes < MEMORY_FOR_PREFERRED) {
        Some(bytes) if bytes < MEMORY_FOR_STAND_IN => return Err(too_small(bytes).into()),
        Some(bytes) => format!("this machine has only {:.1} GB of memory", bytes as f64 / 1e9),
        None if has_stand_in(hub) && cached(PREFERRED, None, hub).is_none() => String::new(),
        None => match find(PREFERRED, hub, watch).await {
            Ok(weights) => {
                // Left in place, it would only make the next start's first guess wrong.
                let _ = std::fs::remove_file(&record);
                return Ok((PREFERRED, weights));
            }
            Err(FetchError::Refused { status, .. }) => format!("the hub refused it ({status})"),
            Err(other) => return Err(other),
        },
    };
    if !has_stand_in(hub) {
        let notice = format!(
            "Using {STAND_IN} in place of the better {PREFERRED}, because {reason}. To try again, delete {}",
            record.display()
        );
        files::update(&record, |_| Ok(Some(format!("{notice}\n"))))?;
        watch(Progress::Notice(notice));
    }
    Ok((STAND_IN, find(STAND_IN, hub, watch).await?))
}

/// What `find_default` chose last time, or will try first.
pub fn likely_default(hub: &Hub) -> &'static str {
    if has_stand_in(hub) { STAND_IN } else { PREFERRED }
}

/// The record of an earlier stand-in does not count: the choice is made again, and the owner told.
fn has_stand_in(hub: &Hub) -> bool {
    std::fs::read_to_string(hub.assets.join(STAND_IN_RECORD)).is_ok_and(|record| record.contains(STAND_IN))
}

fn too_small(bytes: u64) -> anyhow::Error {
    anyhow!(
        "this machine has {:.1} GB of memory, and the built-in model needs {:.1} GB, so nothing was downloaded. \
         Run `crab onboard` to choose a provider, or Ollama on another machine; or set jobs.chat in config.yaml to a \
         smaller and much weaker model, such as builtin/{SMALLER}",
        bytes as f64 / 1e9,
        MEMORY_FOR_STAND_IN as f64 / 1e9
    )
}

fn cached(repository: &str, file: Option<&str>, hub: &Hub) -> Option<Weights> {
    in_folder(&hub.snapshot(repository)?, file).ok()
}

fn in_folder(folder: &Path, file: Option<&str>) -> Result<Weights> {
    let entries = std::fs::read_dir(folder)?.flatten();
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let needed = needed(&names, file)?;
    let path = |name: &str| canonical(&folder.join(name));
    if let [gguf] = needed.as_slice() {
        return Ok(Weights::Gguf(path(gguf)?));
    }
    let shards = needed.iter().filter(|name| name.ends_with(".safetensors"));
    let [config, tokenizer, tokenizer_config] = DESCRIPTIONS.map(path);
    Ok(Weights::Safetensors(Safetensors {
        config: config?,
        tokenizer: tokenizer?,
        tokenizer_config: tokenizer_config?,
        template: needed.iter().find(|name| *name == TEMPLATE).map(|name| path(name)).transpose()?,
        shards: shards.map(|name| path(name)).collect::<Result<_>>()?,
    }))
}

/// Of a folder's or a repository's files: one GGUF file, or every shard and the files that describe them.
fn needed(names: &[String], file: Option<&str>) -> Result<Vec<String>> {
    let mut names: Vec<_> = names.iter().map(String::as_str).filter(|name| !name.starts_with('.')).collect();
    names.sort_unstable();
    let whole_gguf = |quantisation: &&str| {
        let fits = |name: &str| name.ends_with(".gguf") && name.contains(quantisation) && !name.contains("-of-");
        names.iter().copied().find(|name| fits(&name.to_lowercase()))
    };
    let shards = names.iter().find_map(|name| name.strip_suffix(".safetensors")?.rsplit_once("-of-")?.1.parse().ok());
    let descriptions = DESCRIPTIONS.into_iter().chain(names.contains(&TEMPLATE).then_some(TEMPLATE));
    let safetensors = |weights: Vec<String>| descriptions.map(String::from).chain(weights).collect();
    let needed = match (file.or_else(|| QUANTISATIONS.iter().find_map(whole_gguf)), shards) {
        (Some(gguf), _) => vec![gguf.to_owned()],
        (None, Some(count @ 1..=999)) => {
            safetensors((1..=count).map(|shard: u32| format!("model-{shard:05}-of-{count:05}.safetensors")).collect())
        }
        (None, _) => {
            ensure!(names.contains(&"model.safetensors"), "it holds neither a .gguf file nor model.safetensors");
            safetensors(vec!["model.safetensors".into()])
        }
    };
    for name in &needed {
        ensure!(names.contains(&name.as_str()), "it has no {name}");
    }
    Ok(needed)
}

pub fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot read {}", path.display()))
}

/// What `read` makes of the folder `name`, or of that repository once its download `is_whole`.
pub fn present<T>(
    name: &str,
    hub: &Hub,
    read: fn(&Path) -> Result<T>,
    is_whole: impl Fn(&T) -> bool,
) -> Result<Option<T>> {
    let path = crab_store::config::expand_tilde(Path::new(name))?;
    if path.exists() {
        return read(&path).map(Some).with_context(|| format!("cannot use the folder {name}"));
    }
    Ok(hub.snapshot(&on_hub(name)?.0).and_then(|snapshot| read(&snapshot).ok()).filter(is_whole))
}

/// Gives `notice` once the repository is known to have all the `files`.
pub async fn download(
    name: &str,
    hub: &Hub,
    files: &[&str],
    notice: String,
    watch: Watch<'_>,
) -> Result<(), FetchError> {
    let needed = |names: &[String]| {
        for file in files {
            ensure!(names.iter().any(|name| name == file), "it has no {file}");
        }
        watch(Progress::Notice(notice));
        Ok(files.iter().map(|file| file.to_string()).collect())
    };
    hub.download(&on_hub(name)?.0, needed, watch).await.map(drop)
}
