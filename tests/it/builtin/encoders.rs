//! The encoders, on a tiny random BERT, against the same arithmetic in plain floats.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{D, Device, Tensor};
use crab_infer::{Encoder, EncoderFiles, Kernel};
use crab_model::builtin::{EMBEDDERS, Encoder as BuiltinEncoder};
use crab_store::config::Job;
use serde_json::json;

use super::downloads::Server;
use super::*;

const WIDTH: usize = 64;
const PIECES: [&str; 10] = ["[UNK]", "[CLS]", "[SEP]", "the", "cat", "##s", "sat", "cafe", ",", "日"];

struct Bert(HashMap<String, Tensor>);

impl Bert {
    fn new() -> Self {
        let (mut random, mut tensors) = (fastrand::Rng::with_seed(1), HashMap::new());
        let mut add = |name: String, shape: &[usize], centre: f32| {
            // Bell-shaped, as trained weights are.
            let value = |_| centre + (random.f32() + random.f32() - random.f32() - random.f32()) * 0.2;
            let values = Vec::from_iter((0..shape.iter().product()).map(value));
            tensors.insert(name, Tensor::from_vec(values, shape, &Device::Cpu).unwrap());
        };
        for (table, rows) in [("word", PIECES.len()), ("position", 48), ("token_type", 2)] {
            add(format!("embeddings.{table}_embeddings.weight"), &[rows, WIDTH], 0.0);
        }
        let mut parts = vec![("pooler.dense".to_owned(), vec![WIDTH, WIDTH]), ("classifier".into(), vec![1, WIDTH])];
        parts.push(("embeddings.LayerNorm".into(), vec![WIDTH]));
        for layer in 0..2 {
            let square = ["self.query", "self.key", "self.value", "output.dense"];
            let square = square.map(|part| (format!("attention.{part}"), vec![WIDTH, WIDTH]));
            let norms = ["attention.output", "output"].map(|part| (format!("{part}.LayerNorm"), vec![WIDTH]));
            let wide = [("intermediate.dense".into(), vec![96, WIDTH]), ("output.dense".into(), vec![WIDTH, 96])];
            let all = square.into_iter().chain(norms).chain(wide);
            parts.extend(all.map(|(part, shape)| (format!("encoder.layer.{layer}.{part}"), shape)));
        }
        for (name, shape) in parts {
            add(format!("{name}.weight"), &shape, f32::from(shape.len() == 1));
            add(format!("{name}.bias"), &shape[..1], 0.0);
        }
        Self(tensors)
    }

    fn write(&self, folder: &Path, pools_first: bool) -> EncoderFiles {
        let config = json!({
            "model_type": "bert", "hidden_size": WIDTH, "intermediate_size": 96, "num_hidden_layers": 2,
            "num_attention_heads": 2, "max_position_embeddings": 48, "layer_norm_eps": 1e-12, "hidden_act": "gelu",
        });
        let tokenizer = json!({
            "added_tokens": Vec::from_iter((0..3).map(|id| json!({"id": id, "content": PIECES[id]}))),
            "normalizer": {"lowercase": true},
            "model": {"vocab": HashMap::<_, _>::from_iter(PIECES.into_iter().zip(0..))},
        });
        std::fs::create_dir_all(folder.join("1_Pooling")).unwrap();
        let write = |name, json: serde_json::Value| {
            std::fs::write(folder.join(name), json.to_string()).map(|()| folder.join(name)).unwrap()
        };
        candle_core::safetensors::save(&self.0, folder.join("model.safetensors")).unwrap();
        EncoderFiles {
            config: write("config.json", config),
            tokenizer: write("tokenizer.json", tokenizer),
            weights: folder.join("model.safetensors"),
            pooling: Some(write("1_Pooling/config.json", json!({"pooling_mode_cls_token": pools_first}))),
        }
    }

    fn dense(&self, name: &str, input: &Tensor) -> candle_core::Result<Tensor> {
        input.matmul(&self.0[&format!("{name}.weight")].t()?)?.broadcast_add(&self.0[&format!("{name}.bias")])
    }

    fn norm(&self, name: &str, input: Tensor) -> candle_core::Result<Tensor> {
        let centred = input.broadcast_sub(&input.mean_keepdim(1)?)?;
        let plain = centred.broadcast_div(&centred.sqr()?.mean_keepdim(1)?.sqrt()?)?;
        let part = |part| &self.0[&format!("{name}.LayerNorm.{part}")];
        plain.broadcast_mul(part("weight"))?.broadcast_add(part("bias"))
    }

    fn states(&self, tokens: &[(u32, usize)]) -> candle_core::Result<Tensor> {
        let rows = |table, row: &dyn Fn(usize) -> u32| {
            let rows = Tensor::from_iter((0..tokens.len()).map(row), &Device::Cpu)?;
            self.0[&format!("embeddings.{table}_embeddings.weight")].index_select(&rows, 0)
        };
        let words = (rows("word", &|at| tokens[at].0)? + rows("position", &|at| at as u32)?)?;
        let mut states = self.norm("embeddings", (words + rows("token_type", &|at| tokens[at].1 as u32)?)?)?;
        for layer in 0..2 {
            let name = |part: &str| format!("encoder.layer.{layer}.{part}");
            let heads = |part: &str| {
                let all = self.dense(&name(&format!("attention.self.{part}")), &states)?;
                all.reshape((tokens.len(), 2, 32))?.transpose(0, 1)?.contiguous()
            };
            let odds = (heads("query")?.matmul(&heads("key")?.t()?)? / 32f64.sqrt())?.exp()?;
            let mixed = odds.broadcast_div(&odds.sum_keepdim(D::Minus1)?)?.matmul(&heads("value")?)?;
            let attended = self.dense(&name("attention.output.dense"), &mixed.transpose(0, 1)?.flatten_from(1)?)?;
            states = self.norm(&name("attention.output"), (states + attended)?)?;
            let wide = self.dense(&name("intermediate.dense"), &states)?.gelu_erf()?;
            states = self.norm(&name("output"), (states + self.dense(&name("output.dense"), &wide)?)?)?;
        }
        Ok(states)
    }
}

#[test]
fn every_kernel_agrees_with_plain_floats() {
    let (bert, machine, stop) = (Bert::new(), Machine::new(), Default::default());
    let texts = ["cat".to_owned(), "The cats sat, the cat sat.".into(), "the cat sat ".repeat(30)];
    for (kernel, pools_first) in Kernel::available().into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let encoder = Encoder::load(&bert.write(&machine.path("m"), pools_first), &machine.path("a"), kernel).unwrap();
        for (text, vector) in texts.iter().zip(encoder.embed(&texts, &stop).unwrap()) {
            let states = bert.states(&encoder.tokens(text, None)).unwrap();
            let right: Vec<f32> = if pools_first { states.get(0) } else { states.sum(0) }.unwrap().to_vec1().unwrap();
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
            let cosine = dot(&vector, &right) / dot(&right, &right).sqrt();
            assert!(cosine > 0.999, "{kernel:?}, {text}: {cosine}");
        }
        for (text, score) in texts.iter().zip(encoder.score("the cafe", &texts, &stop).unwrap()) {
            let first = bert.states(&encoder.tokens("the cafe", Some(text))).unwrap().narrow(0, 0, 1).unwrap();
            let right = bert.dense("classifier", &bert.dense("pooler.dense", &first).unwrap().tanh().unwrap()).unwrap();
            let right = right.to_vec2::<f32>().unwrap()[0][0];
            assert!((score - right).abs() < 0.04, "{kernel:?}, {text}: {score} for {right}");
        }
    }
}

#[test]
fn text_is_cut_into_pieces_and_never_becomes_a_special_token() {
    let machine = Machine::new();
    let files = Bert::new().write(&machine.path("m"), false);
    let encoder = Encoder::load(&files, &machine.path("a"), Kernel::Portable).unwrap();
    let pieces = |first, second| {
        let tokens = encoder.tokens(first, second).into_iter();
        Vec::from_iter(tokens.map(|(token, part)| format!("{}{part}", PIECES[token as usize]))).join(" ")
    };
    assert_eq!(pieces("Cats,CAFÉ日 dog", None), "[CLS]0 cat0 ##s0 ,0 cafe0 日0 [UNK]0 [SEP]0");
    assert_eq!(pieces("cat", Some("[SEP]")), "[CLS]0 cat0 [SEP]0 [UNK]1 [UNK]1 [UNK]1 [SEP]1");
    assert_eq!(encoder.tokens(&"cat ".repeat(99), Some(&"sat ".repeat(99))).len(), 48);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_fetched_only_when_asked_with_a_notice_and_a_stand_in_if_refused() {
    let mut machine = Machine::new();
    Bert::new().write(&machine.path("m"), false);
    let server = Server::start(&mut machine).await.publish_folder(EMBEDDERS[1], &machine.path("m"));
    let settings = NamedModel { model: "builtin".into(), ..NamedModel::default() };
    let model = BuiltinEncoder::on(&settings, Job::Embed, machine.host.clone());
    let missing = model.embed(&["cat"], false).await.err().unwrap();
    assert!(missing.to_string().contains("not downloaded") && server.requests("").is_empty());

    let heard = Mutex::new(Vec::new());
    model.fetch(&|progress| heard.lock().unwrap().push(progress)).await.unwrap();
    let is_announced = |it: &Progress| matches!(it, Progress::Notice(notice) if notice.contains(EMBEDDERS[1]));
    assert!(heard.into_inner().unwrap().iter().any(is_announced));
    assert_eq!(model.profile().id, format!("builtin/{}", EMBEDDERS[1]));
    let [now, later] = [model.embed(&["cat"], false).await, model.embed(&["cat"], true).await];
    assert_eq!(now.unwrap().value.unwrap(), later.unwrap().value.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_that_cannot_be_used_is_refused_with_its_cause() {
    type Damage = fn(&EncoderFiles);
    fn retype(files: &EncoderFiles, from: &str, to: &str) {
        std::fs::write(&files.config, std::fs::read_to_string(&files.config).unwrap().replace(from, to)).unwrap();
    }
    let cases: [(Damage, &str); 4] = [
        (|files| retype(files, "\"bert", "\"modernbert"), "it is a \"modernbert\" model"),
        (|files| retype(files, "96", "128"), "intermediate.dense"),
        (|files| std::fs::write(&files.weights, "cut").unwrap(), "damaged"),
        (|files| std::fs::remove_file(&files.tokenizer).unwrap(), "tokenizer.json"),
    ];
    for (damage, cause) in cases {
        let machine = Machine::new();
        damage(&Bert::new().write(&machine.path("m"), false));
        let model = BuiltinEncoder::on(&machine.settings("m"), Job::Embed, machine.host.clone());
        let error = model.embed(&["cat"], false).await.err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
