//! Turns safetensors into an ordinary 4-bit GGUF file, once.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor, ggml_file};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::once::{self, read, read_json};
use crate::vocabulary::{CONTROL, MARKUP, ORDINARY};
use crate::{Progress, Watch, network};

/// Change it when the same input would give a different file.
const VERSION: &str = "2";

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

/// A model's files, as transformers saves them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Safetensors {
    pub config: PathBuf,
    pub tokenizer: PathBuf,
    pub tokenizer_config: PathBuf,
    /// Older models have their chat template in `tokenizer_config`.
    pub template: Option<PathBuf>,
    pub shards: Vec<PathBuf>,
}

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
    no_rope_layer_interval: Option<usize>,
}

#[derive(Deserialize)]
struct Tokenizer {
    added_tokens: Vec<Added>,
    pre_tokenizer: serde_json::Value,
    #[serde(default)]
    post_processor: serde_json::Value,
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

impl Safetensors {
    /// The GGUF file in `folder` for these files, made now if need be.
    pub fn converted(&self, folder: &Path, watch: Watch<'_>) -> Result<PathBuf> {
        let files = self.shards.iter().chain([&self.config, &self.tokenizer, &self.tokenizer_config]);
        let name = once::identity(VERSION, files.chain(&self.template))? + ".gguf";
        once::made(folder, "quantise", &name, |file| self.convert(file, watch))
    }

    fn convert(&self, to: &mut BufWriter<File>, watch: Watch<'_>) -> Result<()> {
        #[derive(Deserialize)]
        struct Kind {
            model_type: String,
        }
        watch(Progress::Status("quantising the model, once only".into()));
        network::check_architecture(&read_json::<Kind>(&self.config)?.model_type)?;
        let config: Config = read_json(&self.config)?;
        let mut tensors = Vec::from_iter(rope_divisors(&config)?.map(|tensor| ("rope_freqs.weight".into(), tensor)));
        let settings = read_json(&self.tokenizer_config)?;
        let mut metadata = describe_network(&config)?;
        metadata.extend(describe_tokenizer(read_json(&self.tokenizer)?, &settings, &config)?);
        metadata.push(("tokenizer.chat_template".into(), Value::String(self.chat_template(&settings)?)));

        // SAFETY: the files are only read, and if one shrinks meanwhile it is this process that dies.
        let source = unsafe { MmapedSafetensors::multi(&self.shards) }.context("its safetensors are damaged")?;
        let mut names: Vec<_> = source.tensors().into_iter().map(|(name, _)| name).collect();
        names.retain(|name| !name.ends_with("inv_freq"));
        names.sort();
        for (done, name) in names.iter().enumerate() {
            tensors.push(quantise(&source, name, &config).with_context(|| format!("cannot read its tensor {name}"))?);
            watch(Progress::Status(format!("quantising the model, once only: {}%", (done + 1) * 100 / names.len())));
        }

        let metadata: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
        let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
        gguf_file::write(to, &metadata, &tensors).context("cannot write the quantised model")
    }

    fn chat_template(&self, settings: &serde_json::Value) -> Result<String> {
        if let Some(path) = &self.template {
            return read(path);
        }
        let stated = &settings["chat_template"];
        let default = || stated.as_array()?.iter().find(|it| it["name"] == "default")?["template"].as_str();
        Ok(stated.as_str().or_else(default).context(crate::template::MISSING)?.into())
    }
}

fn quantise(source: &MmapedSafetensors, name: &str, config: &Config) -> Result<(String, QTensor)> {
    let (view, own_name) = (source.get(name)?, name);
    let name = NAMES.iter().fold(name.to_owned(), |name, (from, to)| name.replace(from, to));
    let &[rows @ (1..), columns @ (1..)] = view.shape() else {
        return Ok((name, QTensor::quantize(&source.load(own_name, &Device::Cpu)?, GgmlDType::F32)?));
    };
    // The usual "medium" mixture: more bits for the vocabulary and for what suffers most in half of the layers.
    let eighth = config.num_hidden_layers / 8;
    let delicate = name.split('.').nth(1).and_then(|layer| layer.parse::<u32>().ok()).is_none_or(|layer| {
        (name.contains("attn_v") || name.contains("ffn_down"))
            && (layer < eighth || layer + eighth >= config.num_hidden_layers || (layer - eighth) % 3 == 2)
    });
    let kinds = [GgmlDType::Q4K, GgmlDType::Q8_0].into_iter();
    let kind = kinds.skip(delicate.into()).find(|kind| columns.is_multiple_of(kind.block_size()));
    let (kind, stored) = (kind.unwrap_or(GgmlDType::F16), DType::try_from(view.dtype())?);
    // In GGUF a llama rotates neighbouring values of a head together, not its two halves.
    let interleaves = config.model_type != "qwen3" && (name.contains("attn_q") || name.contains("attn_k"));
    // A head's worth of rows at a time, so that no tensor is ever held whole as floats.
    let (head, row_bytes) = (config.head_size() as usize, view.data().len() / rows);
    let pieces = view.data().par_chunks(head * row_bytes).map(|bytes| {
        let mut piece = Tensor::from_raw_buffer(bytes, stored, &[bytes.len() / row_bytes, columns], &Device::Cpu)?;
        if interleaves {
            piece = piece.reshape((2, head / 2, columns))?.transpose(0, 1)?.reshape((head, columns))?;
        }
        Ok(QTensor::quantize(&piece, kind)?.data()?.into_owned())
    });
    let bytes = pieces.collect::<Result<Vec<_>>>()?.concat();
    Ok((name, ggml_file::qtensor_from_ggml(kind, &bytes, vec![rows, columns], &Device::Cpu)?))
}

impl Config {
    fn head_size(&self) -> u32 {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1))
    }

    fn rope_base(&self) -> f32 {
        let nested = || Some(self.rope_scaling.as_ref()?["rope_theta"].as_f64()? as f32);
        self.rope_theta.or_else(nested).unwrap_or(network::ROPE_BASE)
    }
}

/// Llama 3 reaches a longer context by slowing the rotations that were already slow. GGUF holds a divisor for each.
fn rope_divisors(config: &Config) -> Result<Option<QTensor>> {
    let Some(rope) = config.rope_scaling.as_ref().filter(|rope| rope["rope_type"] != "default") else {
        return Ok(None);
    };
    let numbers = ["factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"];
    let (Some("llama3"), [Some(factor), Some(low), Some(high), Some(context)]) =
        (rope["rope_type"].as_str(), numbers.map(|key| rope[key].as_f64()))
    else {
        bail!("its rope_scaling is not supported");
    };
    let divisors = (0..config.head_size() / 2).map(|pair| {
        let speed = f64::from(config.rope_base()).powf(-2.0 * f64::from(pair) / f64::from(config.head_size()));
        let unchanged = ((context * speed / TAU - low) / (high - low)).clamp(0.0, 1.0);
        (unchanged + (1.0 - unchanged) / factor).recip() as f32
    });
    Ok(Some(QTensor::quantize(&Tensor::from_iter(divisors, &Device::Cpu)?, GgmlDType::F32)?))
}

fn describe_network(config: &Config) -> Result<Vec<(String, Value)>> {
    ensure!(config.head_size() >= 2, "its config.json gives its attention heads no size");
    ensure!(
        config.no_rope_layer_interval.is_none_or(|interval| interval == network::UNPLACED_EVERY),
        "its no_rope_layer_interval is not supported"
    );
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
        ("rope.freq_base", Value::F32(config.rope_base())),
    ];
    let values = values.into_iter().map(|(key, value)| (format!("{}.{key}", config.model_type), value));
    Ok(values.chain([("general.architecture".into(), Value::String(config.model_type.clone()))]).collect())
}

fn describe_tokenizer(
    tokenizer: Tokenizer,
    settings: &serde_json::Value,
    config: &Config,
) -> Result<Vec<(String, Value)>> {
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
    let named = |key: &str| settings[key].as_str().or(settings[key]["content"].as_str());
    let id = |name| tokens.iter().position(|(text, _)| text == name).map(|id| Value::U32(id as u32));
    let end = named("eos_token").and_then(id).context("its tokenizer_config.json names no eos_token")?;
    let start = named("bos_token").and_then(id).map(|id| ("bos_token_id", id));
    let adds_start = named("bos_token").is_some_and(|name| tokenizer.post_processor.to_string().contains(name));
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
        ("eos_token_id", end),
        ("add_bos_token", Value::Bool(adds_start)),
    ];
    Ok(values.into_iter().chain(start).map(|(key, value)| (format!("tokenizer.ggml.{key}"), value)).collect())
}
