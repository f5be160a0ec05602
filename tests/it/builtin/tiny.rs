//! A model of a few layers and random weights, and a plain computation of what it should answer.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use serde_json::json;

const WIDTH: usize = 256;
const FEED_FORWARD: usize = 512;
const HEADS: usize = 4;
const SHARED_HEADS: usize = 2;
const HEAD: usize = 64;
const ROPE_BASE: f64 = 1000.0;
const EPSILON: f64 = 1e-6;
const CONTEXT: u32 = 1_000_000;
/// Most of them would cross the edge of a word, so that a wrong splitting gives other tokens.
const MERGES: [&str; 15] =
    ["h e", "l l", "he ll", "1 2", "12 3", "123 4", "Ġ Ġ", "Ċ Ċ", "s a", "S A", "' s", "Ġ a", "! Ċ", "Ã ©", "( a"];
const CHATML: [&str; 2] = ["<|im_start|>", "<|im_end|>"];
const HEADERS: [&str; 4] = ["<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"];
/// Llama 3's stretching of positions: its factor, and the context that it starts from.
const STRETCH: (f64, f64) = (8.0, 64.0);
const QWEN_MARKUP: [&str; 6] =
    ["<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>"];

/// A layer's tensors: the name in safetensors, the name in GGUF, rows and columns.
const LAYER: [(&str, &str, usize, usize); 11] = [
    ("input_layernorm", "attn_norm", 1, WIDTH),
    ("self_attn.q_proj", "attn_q", HEADS * HEAD, WIDTH),
    ("self_attn.k_proj", "attn_k", SHARED_HEADS * HEAD, WIDTH),
    ("self_attn.v_proj", "attn_v", SHARED_HEADS * HEAD, WIDTH),
    ("self_attn.o_proj", "attn_output", WIDTH, HEADS * HEAD),
    ("post_attention_layernorm", "ffn_norm", 1, WIDTH),
    ("mlp.gate_proj", "ffn_gate", FEED_FORWARD, WIDTH),
    ("mlp.up_proj", "ffn_up", FEED_FORWARD, WIDTH),
    ("mlp.down_proj", "ffn_down", WIDTH, FEED_FORWARD),
    ("self_attn.q_norm", "attn_q_norm", 1, HEAD),
    ("self_attn.k_norm", "attn_k_norm", 1, HEAD),
];

pub struct Tiny {
    architecture: &'static str,
    layers: usize,
    pub template: &'static str,
    /// Each with its GGUF type: 1 ordinary, 3 control, 4 markup.
    tokens: Vec<(String, i32)>,
    /// By GGUF name, each with its safetensors name.
    tensors: BTreeMap<String, (String, Tensor)>,
}

impl Tiny {
    /// Its vocabulary does not fill whole tiles, so its output goes through the portable kernels.
    pub fn qwen() -> Self {
        Self::new("qwen3", 2, 283, include_str!("templates/qwen3.jinja"))
    }

    /// A Llama 3. Its output is tied to its embedding, so it says its last token again for ever.
    pub fn llama() -> Self {
        Self::new("llama", 2, 288, include_str!("templates/llama.jinja"))
    }

    /// Its fourth layer is the one without positions.
    pub fn smollm3() -> Self {
        Self::new("smollm3", 4, 288, include_str!("templates/smollm3.jinja"))
    }

    /// The tokens that start a text and end a turn.
    fn ends(&self) -> [usize; 2] {
        [256 + MERGES.len(), 257 + MERGES.len()]
    }

    fn new(architecture: &'static str, layers: usize, vocabulary: usize, template: &'static str) -> Self {
        let qwen = architecture == "qwen3";
        let mut stand_ins = '\u{100}'..;
        let letter = |byte: u8| match char::from(byte) {
            letter @ ('!'..='~' | '¡'..='¬' | '®'..='ÿ') => letter,
            _ => stand_ins.next().unwrap(),
        };
        let ordinary = (0..=255).map(letter).map(String::from).chain(MERGES.map(|merge| merge.replace(' ', "")));
        let mut tokens: Vec<_> = ordinary.map(|token| (token, 1)).collect();
        let controls = if architecture == "llama" { &HEADERS[..] } else { &CHATML };
        tokens.extend(controls.iter().map(|token| (token.to_string(), 3)));
        tokens.extend(QWEN_MARKUP.iter().filter(|_| qwen).map(|token| (token.to_string(), 4)));
        tokens.extend((tokens.len()..vocabulary).map(|id| (format!("<|spare{id}|>"), 3)));

        let mut random = fastrand::Rng::with_seed(7);
        let mut tensors = BTreeMap::new();
        let mut add = |own: &str, gguf: &str, rows: usize, columns: usize| {
            // The same sixteen levels in every block, which four bits hold without loss.
            let mut levels: Vec<u8> = (0..16).cycle().take(rows * columns).collect();
            levels.chunks_mut(32).for_each(|block| random.shuffle(block));
            let size = if gguf == "token_embd" { 0.2 } else { 0.2 / (columns as f32).sqrt() };
            let weight = |at: usize| match rows {
                1 => 0.5 + f32::from(levels[at]) / 15.0,
                // Never the likeliest, so that answers run to their limit.
                _ if gguf == "output" && tokens[at / columns].1 == 3 => 0.0,
                _ => (f32::from(levels[at]) - 7.5) * size,
            };
            let tensor = Tensor::from_iter((0..rows * columns).map(weight), &Device::Cpu).unwrap();
            let tensor = if rows == 1 { tensor } else { tensor.reshape((rows, columns)).unwrap() };
            tensors.insert(format!("{gguf}.weight"), (format!("{own}.weight"), tensor));
        };
        add("model.embed_tokens", "token_embd", vocabulary, WIDTH);
        add("model.norm", "output_norm", 1, WIDTH);
        if architecture != "llama" {
            add("lm_head", "output", vocabulary, WIDTH);
        }
        for layer in 0..layers {
            for (own, gguf, rows, columns) in &LAYER[..if qwen { 11 } else { 9 }] {
                add(&format!("model.layers.{layer}.{own}"), &format!("blk.{layer}.{gguf}"), *rows, *columns);
            }
        }
        Self { architecture, layers, template, tokens, tensors }
    }

    /// With an output of its own, so that no token is all but certain.
    pub fn untied(mut self) -> Self {
        self.tensors.insert("output.weight".into(), Self::smollm3().tensors["output.weight"].clone());
        self
    }

    /// With a size of its own for every block of weights, so that a scale taken from the wrong block shows.
    pub fn roughened(mut self) -> Self {
        let mut random = fastrand::Rng::with_seed(8);
        for (_, tensor) in self.tensors.values_mut() {
            let sizes = Vec::from_iter((0..tensor.elem_count() / 32).flat_map(|_| [0.2 + 1.3 * random.f32(); 32]));
            *tensor = tensor.mul(&Tensor::from_vec(sizes, tensor.shape(), &Device::Cpu).unwrap()).unwrap();
        }
        self
    }

    /// Special tokens in ⟦brackets⟧.
    pub fn spell(&self, tokens: &[u32]) -> String {
        let spell = |&token: &u32| match &self.tokens[token as usize] {
            (text, 1) => text.replace('Ġ', " ").replace('Ċ', "\n"),
            (text, _) => format!("⟦{text}⟧"),
        };
        tokens.iter().map(spell).collect()
    }

    /// Writes a Qwen3 file. From then on the weights here are those that the file holds.
    pub fn write_gguf(&mut self, path: &Path, kind: GgmlDType) {
        let (mut quantised, [_, end]) = (Vec::new(), self.ends());
        for (name, (_, tensor)) in &mut self.tensors {
            let stored = QTensor::quantize(tensor, if tensor.rank() == 1 { GgmlDType::F32 } else { kind }).unwrap();
            *tensor = stored.dequantize(&Device::Cpu).unwrap();
            quantised.push((name.as_str(), stored));
        }
        let text = |text: &str| Value::String(text.into());
        let count = |count: usize| Value::U32(count as u32);
        let metadata = [
            ("general.architecture", text(self.architecture)),
            ("qwen3.context_length", Value::U32(CONTEXT)),
            ("qwen3.embedding_length", count(WIDTH)),
            ("qwen3.feed_forward_length", count(FEED_FORWARD)),
            ("qwen3.block_count", count(self.layers)),
            ("qwen3.attention.head_count", count(HEADS)),
            ("qwen3.attention.head_count_kv", count(SHARED_HEADS)),
            ("qwen3.attention.key_length", count(HEAD)),
            ("qwen3.attention.layer_norm_rms_epsilon", Value::F32(EPSILON as f32)),
            ("qwen3.rope.freq_base", Value::F32(ROPE_BASE as f32)),
            ("tokenizer.ggml.model", text("gpt2")),
            ("tokenizer.ggml.pre", text("qwen2")),
            ("tokenizer.ggml.tokens", Value::Array(self.tokens.iter().map(|(token, _)| text(token)).collect())),
            (
                "tokenizer.ggml.token_type",
                Value::Array(self.tokens.iter().map(|(_, kind)| Value::I32(*kind)).collect()),
            ),
            ("tokenizer.ggml.merges", Value::Array(MERGES.map(text).into())),
            ("tokenizer.ggml.eos_token_id", count(end)),
            ("tokenizer.chat_template", text(self.template)),
            ("qwen3.attention.value_length", count(HEAD)),
        ];
        let metadata: Vec<_> = metadata.iter().map(|(key, value)| (*key, value)).collect();
        let tensors: Vec<_> = quantised.iter().map(|(name, tensor)| (*name, tensor)).collect();
        gguf_file::write(&mut std::fs::File::create(path).unwrap(), &metadata, &tensors).unwrap();
    }

    /// Writes a folder as transformers saves one, in two shards.
    pub fn write_safetensors(&self, folder: &Path) {
        let is_llama = self.architecture == "llama";
        let scaling = json!({
            "rope_type": "llama3", "factor": STRETCH.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": STRETCH.1,
        });
        let config = json!({
            "model_type": self.architecture, "vocab_size": self.tokens.len(), "hidden_size": WIDTH,
            "intermediate_size": FEED_FORWARD, "num_hidden_layers": self.layers, "num_attention_heads": HEADS,
            "num_key_value_heads": SHARED_HEADS, "head_dim": HEAD, "max_position_embeddings": CONTEXT,
            "rms_norm_eps": EPSILON, "rope_theta": ROPE_BASE, "rope_scaling": is_llama.then_some(scaling),
        });
        let (ordinary, added): (Vec<_>, Vec<_>) = self.tokens.iter().zip(0..).partition(|((_, kind), _)| *kind == 1);
        let vocab: HashMap<_, u32> = ordinary.into_iter().map(|((text, _), id)| (text, id)).collect();
        let added = added.iter().map(|((text, kind), id)| json!({"id": id, "content": text, "special": *kind == 3}));
        let [start, end] = self.ends().map(|token| &self.tokens[token].0);
        let (start, digits) = (is_llama.then_some(start), if self.architecture == "qwen3" { "" } else { "{1,3}" });
        let tokenizer = json!({
            "added_tokens": Vec::from_iter(added), "post_processor": {"single": [start]},
            "pre_tokenizer": [{"type": "Split", "pattern": format!(r"\p{{N}}{digits}")}, {"type": "ByteLevel"}],
            "model": {"vocab": vocab, "merges": MERGES},
        });
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
        std::fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
        let mut settings = json!({"bos_token": start, "eos_token": {"content": end}});
        match self.architecture {
            "smollm3" => std::fs::write(folder.join("chat_template.jinja"), self.template).unwrap(),
            _ => settings["chat_template"] = self.template.into(),
        }
        std::fs::write(folder.join("tokenizer_config.json"), settings.to_string()).unwrap();
        for shard in 0..2 {
            let tensors: HashMap<_, _> = self.tensors.values().skip(shard).step_by(2).cloned().collect();
            let path = folder.join(format!("model-0000{}-of-00002.safetensors", shard + 1));
            candle_core::safetensors::save(&tensors, path).unwrap();
        }
    }

    /// Writes safetensors, and returns the GGUF file that crab makes of them.
    pub fn converted(&self, folder: &Path) -> PathBuf {
        self.write_safetensors(folder);
        let files = crab_infer::Safetensors {
            config: folder.join("config.json"),
            tokenizer: folder.join("tokenizer.json"),
            tokenizer_config: folder.join("tokenizer_config.json"),
            template: Some(folder.join("chat_template.jinja")).filter(|path| path.exists()),
            shards: [1, 2].map(|shard| folder.join(format!("model-0000{shard}-of-00002.safetensors"))).into(),
        };
        files.converted(folder, &|_| ()).unwrap()
    }

    /// The angle by which a pair of a head's values turns at each position.
    fn speed(&self, layer: usize, pair: usize) -> f64 {
        let speed = ROPE_BASE.powf(-((pair * 2) as f64) / HEAD as f64);
        match (self.architecture, STRETCH.1 * speed / std::f64::consts::TAU) {
            ("smollm3", _) if layer == 3 => 0.0,
            ("llama", ..1.0) => speed / STRETCH.0,
            ("llama", turns @ ..4.0) => (speed * (turns - 1.0) + speed / STRETCH.0 * (4.0 - turns)) / 3.0,
            _ => speed,
        }
    }

    /// The logits after `tokens`, by the textbook: doubles, no cache, and rotation as transformers does it.
    pub fn reference(&self, tokens: &[u32]) -> Vec<f64> {
        let weights = |name: &str| -> Option<Vec<f64>> {
            let (_, tensor) = self.tensors.get(&format!("{name}.weight"))?;
            Some(tensor.flatten_all().unwrap().to_vec1::<f32>().unwrap().into_iter().map(f64::from).collect())
        };
        let embedding = weights("token_embd").unwrap();
        let mut states: Vec<_> =
            tokens.iter().map(|&token| embedding[token as usize * WIDTH..][..WIDTH].to_vec()).collect();
        for layer in 0..self.layers {
            let [norm, query, key, value, output, second_norm, gate, up, down, query_norm, key_norm] =
                LAYER.map(|(_, name, ..)| weights(&format!("blk.{layer}.{name}")).unwrap_or_default());
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            for (position, state) in states.iter_mut().enumerate() {
                let input = normalised(state, &norm);
                let angles = Vec::from_iter((0..HEAD / 2).map(|pair| position as f64 * self.speed(layer, pair)));
                keys.push(rotated_heads(&times(&key, &input), &key_norm, &angles));
                values.push(times(&value, &input));
                let mut mixed = Vec::new();
                for (head, query) in rotated_heads(&times(&query, &input), &query_norm, &angles).iter().enumerate() {
                    let shared = head / (HEADS / SHARED_HEADS);
                    let odds = keys.iter().map(|keys| (dot(query, &keys[shared]) / (HEAD as f64).sqrt()).exp());
                    let odds: Vec<_> = odds.collect();
                    let column = |at| values.iter().map(|values| values[shared * HEAD + at]).collect::<Vec<_>>();
                    mixed.extend((0..HEAD).map(|at| dot(&odds, &column(at)) / odds.iter().sum::<f64>()));
                }
                state.iter_mut().zip(times(&output, &mixed)).for_each(|(state, change)| *state += change);
                let input = normalised(state, &second_norm);
                let gated = times(&gate, &input).into_iter().zip(times(&up, &input));
                let gated: Vec<_> = gated.map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
                state.iter_mut().zip(times(&down, &gated)).for_each(|(state, change)| *state += change);
            }
        }
        let last = normalised(states.last().unwrap(), &weights("output_norm").unwrap());
        times(&weights("output").unwrap_or(embedding), &last)
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn times(matrix: &[f64], vector: &[f64]) -> Vec<f64> {
    matrix.chunks(vector.len()).map(|row| dot(row, vector)).collect()
}

fn normalised(values: &[f64], weights: &[f64]) -> Vec<f64> {
    let size = (dot(values, values) / values.len() as f64 + EPSILON).sqrt();
    values.iter().zip(weights).map(|(value, weight)| value / size * weight).collect()
}

fn rotated_heads(values: &[f64], norm: &[f64], angles: &[f64]) -> Vec<Vec<f64>> {
    let rotate = |head: &[f64]| {
        let head = if norm.is_empty() { head.to_vec() } else { normalised(head, norm) };
        let rotated = |at: usize| {
            let angle = angles[at % (HEAD / 2)];
            let partner = if at < HEAD / 2 { -head[at + HEAD / 2] } else { head[at - HEAD / 2] };
            head[at] * angle.cos() + partner * angle.sin()
        };
        (0..HEAD).map(rotated).collect()
    };
    values.chunks(HEAD).map(rotate).collect()
}
