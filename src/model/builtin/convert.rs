//! Turns safetensors into an ordinary 4-bit GGUF file, once.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use candle_core::Device;
use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::vocabulary::{CONTROL, MARKUP, ORDINARY};
use super::{hub, network};
use crate::model::{Progress, Watch};
use crate::workspace::files;

/// Change it when the same input would give a different file.
const VERSION: &str = "1";

/// Parts of tensors' names in safetensors and in GGUF, replaced in this order.
const NAMES: [(&str, &str); 15] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
struct Config {
    model_type: String,
    vocab_size: usize,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    #[serde(alias = "rope_parameters")]
    rope_scaling: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Tokenizer {
    added_tokens: Vec<Added>,
    pre_tokenizer: serde_json::Value,
    model: Pairs,
}

#[derive(Deserialize)]
struct Added {
    id: usize,
    content: String,
    special: bool,
}

#[derive(Deserialize)]
struct Pairs {
    vocab: BTreeMap<String, usize>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Apart([String; 2]),
}

/// The GGUF file in `assets` for these safetensors, made now if need be.
pub fn once(config: &Path, tokenizer: &Path, shards: &[PathBuf], assets: &Path, watch: Watch<'_>) -> Result<PathBuf> {
    let mut identity = Sha256::new_with_prefix(VERSION);
    for path in shards.iter().map(PathBuf::as_path).chain([config, tokenizer]) {
        let file = path.metadata()?;
        identity.update(format!("{path:?} {} {} {}", file.len(), file.mtime(), file.mtime_nsec()));
    }
    let path = assets.join(format!("{}.gguf", hex::encode(&identity.finalize()[..8])));
    if path.exists() {
        return Ok(path);
    }
    watch(Progress::Status("quantising the model, once only".into()));
    let lock = hub::open(&assets.join("quantise.lock"))?;
    lock.lock()?;
    if !path.exists() {
        // One name for all models, so that what an interrupted run left behind is written over.
        let part = assets.join("quantise.incomplete");
        convert(config, tokenizer, shards, &part, watch).inspect_err(|_| drop(std::fs::remove_file(&part)))?;
        files::rename(&part, &path)?;
    }
    Ok(path)
}

fn convert(config: &Path, tokenizer: &Path, shards: &[PathBuf], to: &Path, watch: Watch<'_>) -> Result<()> {
    #[derive(Deserialize)]
    struct Kind {
        model_type: String,
    }
    network::check_architecture(&read_json::<Kind>(config)?.model_type)?;
    let config: Config = read_json(config)?;
    let metadata = [describe_network(&config)?, describe_tokenizer(read_json(tokenizer)?, &config)?].concat();
    // SAFETY: the files are only read, and if one shrinks meanwhile it is this child process that dies.
    let source = unsafe { MmapedSafetensors::multi(shards) }.context("its safetensors are damaged")?;
    let mut names: Vec<_> = source.tensors().into_iter().map(|(name, _)| name).collect();
    names.retain(|name| !name.ends_with("inv_freq"));
    names.sort();
    let done = AtomicUsize::new(0);
    let quantise = |name: &String| {
        let tensor = quantise(&source, name, &config).with_context(|| format!("cannot read its tensor {name}"));
        let percent = (done.fetch_add(1, Ordering::Relaxed) + 1) * 100 / names.len();
        watch(Progress::Status(format!("quantising the model, once only: {percent}%")));
        tensor
    };
    let tensors: Vec<_> = names.par_iter().map(quantise).collect::<Result<_>>()?;

    let write = || -> Result<()> {
        let metadata: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
        let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
        let mut file = BufWriter::new(File::create(to)?);
        gguf_file::write(&mut file, &metadata, &tensors)?;
        Ok(file.into_inner()?.sync_all()?)
    };
    write().with_context(|| files::cannot_write(to))
}

fn quantise(source: &MmapedSafetensors, name: &str, config: &Config) -> Result<(String, QTensor)> {
    let mut tensor = source.load(name, &Device::Cpu)?;
    let name = NAMES.iter().fold(name.to_owned(), |name, (from, to)| name.replace(from, to));
    let Ok((rows, columns)) = tensor.dims2() else { return Ok((name, QTensor::quantize(&tensor, GgmlDType::F32)?)) };
    if config.model_type == "llama" && (name.contains("attn_q") || name.contains("attn_k")) {
        // In GGUF a llama rotates neighbouring values of a head together, not its two halves.
        let halves = tensor.reshape(((), 2, config.head_size() as usize / 2, columns))?;
        tensor = halves.transpose(1, 2)?.reshape((rows, columns))?;
    }
    // The usual "medium" mixture: more bits for the vocabulary and for what suffers most in half of the layers.
    let eighth = config.num_hidden_layers / 8;
    let delicate = name.split('.').nth(1).and_then(|layer| layer.parse::<u32>().ok()).is_none_or(|layer| {
        (name.contains("attn_v") || name.contains("ffn_down"))
            && (layer < eighth || layer + eighth >= config.num_hidden_layers || (layer - eighth) % 3 == 2)
    });
    let kinds = [GgmlDType::Q4K, GgmlDType::Q8_0].into_iter();
    let kind = kinds.skip(delicate.into()).find(|kind| columns.is_multiple_of(kind.block_size()));
    Ok((name, QTensor::quantize(&tensor, kind.unwrap_or(GgmlDType::F16))?))
}

impl Config {
    fn head_size(&self) -> u32 {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1))
    }
}

fn describe_network(config: &Config) -> Result<Vec<(String, Value)>> {
    let rope = config.rope_scaling.clone().unwrap_or_default();
    ensure!(rope.is_null() || rope["rope_type"] == "default", "its rope_scaling is not supported");
    ensure!(config.head_size() >= 2, "its config.json gives its attention heads no size");
    let theta = config.rope_theta.or(rope["rope_theta"].as_f64().map(|theta| theta as f32));
    let values = [
        ("context_length", Value::U32(config.max_position_embeddings)),
        ("embedding_length", Value::U32(config.hidden_size)),
        ("feed_forward_length", Value::U32(config.intermediate_size)),
        ("block_count", Value::U32(config.num_hidden_layers)),
        ("attention.head_count", Value::U32(config.num_attention_heads)),
        ("attention.head_count_kv", Value::U32(config.num_key_value_heads.unwrap_or(config.num_attention_heads))),
        ("attention.key_length", Value::U32(config.head_size())),
        ("attention.value_length", Value::U32(config.head_size())),
        ("attention.layer_norm_rms_epsilon", Value::F32(config.rms_norm_eps)),
        ("rope.freq_base", Value::F32(theta.unwrap_or(network::ROPE_BASE))),
    ];
    let values = values.into_iter().map(|(key, value)| (format!("{}.{key}", config.model_type), value));
    Ok(values.chain([("general.architecture".into(), Value::String(config.model_type.clone()))]).collect())
}

fn describe_tokenizer(tokenizer: Tokenizer, config: &Config) -> Result<Vec<(String, Value)>> {
    let splitting = tokenizer.pre_tokenizer.to_string();
    ensure!(splitting.contains("ByteLevel"), "its tokenizer is not byte-level BPE, the only kind that crab reads");
    let clues = [("Digits", "smollm"), ("{1,3}", "llama-bpe"), ("Split", "qwen2")];
    let splitting = clues.iter().find(|(clue, _)| splitting.contains(clue)).map_or("gpt-2", |(_, name)| name);

    let mut tokens: Vec<_> = (0..config.vocab_size).map(|id| (format!("[PAD{id}]"), CONTROL)).collect();
    let ordinary = tokenizer.model.vocab.into_iter().map(|(text, id)| (id, text, ORDINARY));
    let added = tokenizer.added_tokens.into_iter();
    for (id, text, kind) in
        ordinary.chain(added.map(|it| (it.id, it.content, if it.special { CONTROL } else { MARKUP })))
    {
        *tokens.get_mut(id).context("its tokenizer has more tokens than its config.json says")? = (text, kind);
    }
    let end = tokens.iter().position(|(text, _)| text == super::template::END).unwrap_or_default();
    let (tokens, kinds) = tokens.into_iter().map(|(text, kind)| (Value::String(text), Value::I32(kind))).unzip();
    let merges = tokenizer.model.merges.into_iter().map(|merge| match merge {
        Merge::Joined(pair) => Value::String(pair),
        Merge::Apart(pair) => Value::String(pair.join(" ")),
    });
    let values = [
        ("model", Value::String("gpt2".into())),
        ("pre", Value::String(splitting.into())),
        ("tokens", Value::Array(tokens)),
        ("token_type", Value::Array(kinds)),
        ("merges", Value::Array(merges.collect())),
        ("eos_token_id", Value::U32(end as u32)),
    ];
    Ok(values.into_iter().map(|(key, value)| (format!("tokenizer.ggml.{key}"), value)).collect())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&crate::text::read(path)?).with_context(|| format!("cannot understand {}", path.display()))
}
