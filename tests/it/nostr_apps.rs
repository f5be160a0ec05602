//! Each form in which Amethyst, 0xchat, Primal and Damus send text, replies, pictures and voice.

use ::nostr::prelude::{UnsignedEvent, nip04, nip44};
use aes_gcm::aead::consts::{U12, U16, U32};
use aes_gcm::{AeadInPlace, AesGcm, KeyInit, aes::Aes256};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::nostr::*;
use crate::support::site::Site;
use crate::support::*;

const JPEG: &[u8] = b"\xff\xd8\xff\xe0 a picture";
const WAV: &[u8] = b"RIFF\0\0\0\0WAVEfmt ";
const KEY: [u8; 32] = [7; 32];
const NONCE: [u8; 16] = [9; 16];

struct Chat {
    home: Home,
    phone: Phone,
    model: Model,
    relay: Relay,
    site: Site,
    gateway: Option<Running>,
    _transcriber: tokio::runtime::Runtime,
}

impl Chat {
    /// Its transcriber hears the name of the file that it is sent.
    fn start() -> Self {
        let has_picture = |asked: &Asked| asked.raw.contains("image_url");
        let model =
            Model::start(move |asked| if has_picture(asked) { Answer::text("I see it.") } else { obedient(asked) });
        let relay = Relay::start();
        let (home, phone) = paired(&model, &[&relay]);
        let hear = async |form: axum::body::Bytes| {
            let form = String::from_utf8_lossy(&form).into_owned();
            let name = form.split("filename=\"").nth(1).unwrap().split('"').next().unwrap();
            json!({ "text": format!("heard {}", name.rsplit('.').next().unwrap()) }).to_string()
        };
        let (url, _transcriber) = telegram::serve(axum::Router::new().fallback(hear));
        home.reconfigure("providers:\n", &format!("providers:\n  ears: {{ url: {url:?} }}\n"));
        home.reconfigure("jobs:\n", "jobs:\n  transcribe: ears/x\n");
        Self { gateway: Some(listening(&home)), home, phone, model, relay, site: Site::start(), _transcriber }
    }

    /// Kind 4 is sent by NIP-04, and any other in a wrap.
    fn event(&self, kind: u16, content: &str, tags: &[&[&str]]) -> Event {
        let tags = tags.iter().map(|tag| Tag::parse(tag.iter().copied()).unwrap());
        let build =
            |content: &str| EventBuilder::new(kind.into(), content).tag(Tag::public_key(self.phone.crab)).tags(tags);
        match kind {
            4 => build(&self.encrypted(content)).finalize(&self.phone.keys).unwrap(),
            _ => self.phone.wrap(build(content)),
        }
    }

    fn encrypted(&self, text: &str) -> String {
        nip04::encrypt(self.phone.keys.secret_key(), &self.phone.crab, text).unwrap()
    }

    /// The message as it was logged, once it has been answered.
    #[track_caller]
    fn put(&self, event: &Event) -> Value {
        let before = self.home.events("message").len();
        self.relay.put(event);
        eventually("it was answered", || self.home.events("ended").len() > before);
        eventually("nothing was owed", || !health(&self.home).contains("to deliver"));
        self.home.events("message").remove(before)
    }

    #[track_caller]
    fn send(&self, kind: u16, content: &str, tags: &[&[&str]]) -> Value {
        self.put(&self.event(kind, content, tags))
    }

    /// Its address and its hash.
    fn upload(&self, name: &str, content: &[u8], nonce: &[u8]) -> (String, String) {
        let (mut bytes, key) = (content.to_vec(), &KEY.into());
        let proof = match nonce.len() {
            12 => AesGcm::<Aes256, U12>::new(key).encrypt_in_place_detached(nonce.into(), b"", &mut bytes),
            16 => AesGcm::<Aes256, U16>::new(key).encrypt_in_place_detached(nonce.into(), b"", &mut bytes),
            _ => AesGcm::<Aes256, U32>::new(key).encrypt_in_place_detached(nonce.into(), b"", &mut bytes),
        };
        bytes.extend(proof.unwrap());
        let hash = hex::encode(Sha256::digest(&bytes));
        (self.site.put(name, "application/octet-stream", bytes), hash)
    }

    /// A message of kind 15. `more` overrides the usual tags.
    fn file(&self, url: &str, media_type: &str, more: &[&[&str]]) -> Event {
        let (key, nonce) = (hex::encode(KEY), hex::encode(NONCE));
        let usual: [&[&str]; 4] = [
            &["file-type", media_type],
            &["encryption-algorithm", "aes-gcm"],
            &["decryption-key", &key],
            &["decryption-nonce", &nonce],
        ];
        let usual = usual.into_iter().filter(|tag| more.iter().all(|other| other[0] != tag[0]));
        self.event(15, url, &usual.chain(more.iter().copied()).collect::<Vec<_>>())
    }

    #[track_caller]
    fn assert_picture(&self, message: Value, text: &str) {
        let path = message["attachments"][0]["path"].as_str().unwrap_or_else(|| panic!("{message}"));
        assert!(path.ends_with(".jpg") && std::fs::read(self.home.workspace().join(path)).unwrap() == JPEG, "{path}");
        assert_eq!((message["text"].as_str(), &message["left_out"]), (Some(text), &Value::Null));
        let last = self.model.last("chat").messages().last().unwrap().to_string();
        assert!(last.contains(&BASE64_STANDARD.encode(JPEG)));
    }

    #[track_caller]
    fn assert_told(&self, event: &Event, words: &str) {
        let calls = self.model.all().len();
        assert!(self.put(event)["left_out"].to_string().contains(words), "{words}");
        self.phone.expect(&self.relay, words);
        assert_eq!(self.model.all().len(), calls);
    }

    fn id_of(&self, words: &str) -> String {
        self.phone.expect(&self.relay, words).id.to_hex()
    }
}

#[test]
fn text_arrives_as_it_was_typed() {
    let chat = Chat::start();
    let (other, json) = (Keys::generate().public_key().to_hex(), r#"{"contentType":"text/plain","content":"mine"}"#);
    let cases: [(u16, &str, &[&[&str]], &str); 7] = [
        (14, "from Damus", &[], "from Damus"),
        (4, "from Primal", &[], "from Primal"),
        (14, "from Amethyst", &[&["alt", "Direct message"], &["subject", "Trip"]], "from Amethyst"),
        (4, "[//]: # (nip18)\nadvertised", &[&["alt", "Private Message"]], "advertised"),
        (4, "with a mention", &[&["p", &other]], "with a mention"),
        (4, r#"{"contentType":"text","content":"from 0xchat"}"#, &[], "from 0xchat"),
        (14, json, &[], json),
    ];
    for (kind, content, tags, text) in cases {
        assert_eq!(chat.send(kind, content, tags)["text"], text);
    }
    // 0xchat leaves an empty signature on its rumors.
    let keys = &chat.phone.keys;
    let sealed = |rumor: &str| {
        let content = nip44::encrypt(keys.secret_key(), &chat.phone.crab, rumor, nip44::Version::V2).unwrap();
        chat.phone.wrap_seal(&EventBuilder::new(Kind::Seal, content).finalize(keys).unwrap(), Timestamp::now())
    };
    let rumor: UnsignedEvent = chat.phone.rumor("unsigned").finalize_unsigned(keys.public_key());
    let mut rumor = serde_json::to_value(rumor).unwrap();
    (rumor["sig"], rumor["id"]) = ("".into(), "".into());
    assert_eq!(chat.put(&sealed(&rumor.to_string()))["text"], "unsigned");
    chat.assert_told(&sealed("not JSON"), "could not decrypt or read");
}

#[test]
fn amethysts_pictures_come_with_their_captions() {
    let chat = Chat::start();
    let (url, hash) = chat.upload("/sealed.bin", JPEG, &NONCE);
    for (alt, text) in [("what bird is this?", "what bird is this?"), ("Encrypted file in chat", "")] {
        chat.assert_picture(chat.put(&chat.file(&url, "image/jpeg", &[&["x", &hash], &["alt", alt]])), text);
    }
    // When a server takes no encrypted file, and in NIP-04.
    let (url, hash) = (chat.site.put("/open", "application/octet-stream", JPEG), hex::encode(Sha256::digest(JPEG)));
    let imeta = ["imeta", &format!("url {url}"), &format!("x {hash}"), "m image/jpeg", "alt my new bike"];
    chat.assert_picture(chat.send(14, &url, &[&["r", &url], &imeta]), "my new bike");
    let sentence = format!("bookmark {url} please");
    chat.assert_picture(chat.send(14, &sentence, &[&imeta[..4]]), &sentence);
    chat.assert_picture(chat.send(4, &format!("{url}#m=image%2Fjpeg&alt=my+old+bike&x={hash}"), &[]), "my old bike");
}

#[test]
fn pictures_from_0xchat_have_no_hash_and_the_wrong_type() {
    let chat = Chat::start();
    let (as_text, in_base64) = (hex::encode(NONCE), BASE64_STANDARD.encode([5; 12]));
    for (nonce, tag) in [(&NONCE[..], &as_text), (as_text.as_bytes(), &as_text), (&[5; 12], &in_base64)] {
        let url = chat.upload(&format!("/{}.png", nonce.len()), JPEG, nonce).0 + "?width=3&height=4";
        chat.assert_picture(chat.put(&chat.file(&url, "image/png", &[&["decryption-nonce", tag]])), "");
    }
    chat.assert_picture(chat.send(14, &format!("data:image/png;base64,{}", BASE64_STANDARD.encode(JPEG)), &[]), "");
    let typed =
        |kind: &str| json!({ "contentType": kind, "content": chat.site.put("/open", "image/jpeg", JPEG) }).to_string();
    chat.assert_picture(chat.send(4, &typed("image"), &[]), "");
    let placeholder = "[You've received a file via 0xChat!]";
    chat.assert_picture(chat.send(14, placeholder, &[&["subContent", &typed("file")]]), "");
    chat.assert_picture(chat.send(4, placeholder, &[&["subContent", &chat.encrypted(&typed("file"))]]), "");
}

#[test]
fn a_pictures_address_from_primal_or_damus_is_fetched_and_other_links_are_not() {
    let chat = Chat::start();
    let blob = chat.site.put(&format!("/{}", "ab".repeat(32)), "image/jpeg", JPEG);
    for (kind, text) in [(4, format!("look\n{}", chat.site.put("/a.JPG", "image/jpeg", JPEG))), (14, blob)] {
        chat.assert_picture(chat.send(kind, &text, &[]), &text);
    }
    let (page, song) = (chat.site.put("/File:b.png", "text/html", "<p>"), chat.site.put("/c.mp3", "audio/mpeg", WAV));
    let text = format!("see {page} and {song} and {}/article", chat.site.url);
    let message = chat.send(4, &text, &[]);
    assert!(message["text"] == text && message["attachments"].is_null() && message["left_out"].is_null());
    chat.send(14, &format!("/remember the logo is {page}"), &[]);
    assert_eq!(chat.site.asked().len(), 3);

    let device = Site::start();
    let led_on = chat.site.put("/d.png", "redirect", device.put("/camera", "image/jpeg", JPEG));
    assert!(chat.send(4, &led_on, &[])["left_out"].to_string().contains("could not be fetched"));
    assert!(device.asked().is_empty());
    let many: String =
        (0..12).map(|number| chat.site.put(&format!("/{number}.jpg"), "image/jpeg", JPEG) + "\n").collect();
    let message = chat.send(4, &many, &[]);
    assert!(
        message["attachments"].as_array().unwrap().len() == 10 && message["left_out"].to_string().contains("first 10")
    );
}

#[test]
fn a_pictures_address_stays_a_link_if_the_owner_limits_the_network() {
    let mut chat = Chat::start();
    chat.gateway.take().unwrap().signal(rustix::process::Signal::TERM).ok();
    chat.home.reconfigure("jobs:\n", "tools: { policy: { network: ask } }\njobs:\n");
    chat.gateway = Some(listening(&chat.home));
    let link = chat.site.put("/a.jpg", "image/jpeg", JPEG);
    assert_eq!(chat.send(4, &link, &[])["text"], link);
    assert!(chat.site.asked().is_empty());
}

#[test]
fn a_recording_is_named_for_what_it_is_and_only_a_voice_note_is_the_owners_words() {
    let chat = Chat::start();
    let heard = |event: Event| {
        chat.put(&event);
        let heard = chat.home.events("transcribed").pop().unwrap();
        (heard["text"].as_str().unwrap().to_owned(), heard["outside"].is_string())
    };
    let recordings: [(&[u8], &str); 4] =
        [(WAV, "wav"), (b"\xff\xf1\x50\x80", "aac"), (b"\0\0\0\x18ftypmp42\0\0\0\0", "m4a"), (b"unknown", "mp3")];
    for (bytes, extension) in recordings {
        let (url, _) = chat.upload(&format!("/{extension}"), bytes, &NONCE);
        assert_eq!(heard(chat.file(&url, "audio/mp3", &[])), (format!("heard {extension}"), false));
    }
    let url = chat.site.put("/open.wav", "audio/wav", WAV);
    let own = ("heard wav".to_owned(), false);
    assert_eq!(heard(chat.event(4, &json!({ "contentType": "audio", "content": url }).to_string(), &[])), own);
    assert_eq!(heard(chat.event(14, &url, &[&["imeta", &format!("url {url}"), "waveform 0 7 35"]])), own);
    assert_eq!(heard(chat.event(1222, &url, &[])), own);
    assert_eq!(heard(chat.event(4, &url, &[])), (url, true));
    let (url, hash) = chat.upload("/picked", WAV, &NONCE);
    assert_eq!(heard(chat.file(&url, "audio/x-wav", &[&["x", &hash]])), (String::new(), true));
}

#[test]
fn a_file_is_fetched_once_and_checked_and_a_strangers_never() {
    let mut chat = Chat::start();
    let (url, hash) = chat.upload("/code", b"Gate code 4711", &NONCE);
    let stranger = Phone::new(chat.phone.crab);
    stranger.send(&chat.relay, NIP04, &format!("{}/stranger.jpg", chat.site.url));
    assert!(chat.put(&chat.file(&url, "text/plain", &[&["x", &hash]]))["outside"].to_string().contains("4711"));
    let (huge, gone) = (chat.site.put("/huge", "text/plain", vec![0; 21 << 20]), format!("{}/gone", chat.site.url));
    let cases: [(&str, &[&str], &str); 6] = [
        (&url, &["x", &"0".repeat(64)], "does not match its hash"),
        (&url, &["decryption-nonce", &"0".repeat(32)], "do not decrypt it"),
        (&url, &["decryption-key", ""], "decryption-key tag is missing"),
        (&url, &["encryption-algorithm", "chacha20-poly1305"], "not encrypted with AES-GCM"),
        (&huge, &["size", "1"], "over the limit"),
        (&gone, &["size", "1"], "could not be fetched"),
    ];
    cases.iter().for_each(|(url, tag, cause)| chat.assert_told(&chat.file(url, "text/plain", &[tag]), cause));
    chat.gateway.take().unwrap().signal(Signal::TERM).ok();
    chat.gateway = Some(listening(&chat.home));
    chat.send(14, "again", &[]);
    assert_eq!((chat.home.files("files").len(), chat.site.asked().len()), (1, 6));
    assert!(chat.home.places_holding(&hex::encode(KEY)).is_empty());
}

#[test]
fn a_reply_quotes_what_it_answers_unless_that_was_just_said() {
    let chat = Chat::start();
    let mine = chat.send(14, "the canoe", &[])["id"].as_str().unwrap().to_owned();
    chat.send(4, "the kayak", &[]);
    let (canoe, kayak) = (chat.id_of("Saw: the canoe"), chat.id_of("Saw: the kayak"));
    assert!(chat.send(4, "just said", &[&["e", &kayak]])["outside"].is_null());
    chat.phone.send(&chat.relay, NIP17, "/new");
    eventually("the session was shelved", || {
        chat.home.files("sessions/open").is_empty() && chat.home.events("ended").len() == 4
    });
    let cases: [(u16, &[&[&str]], &str); 4] = [
        (14, &[&["e", &canoe, "", "reply"], &["e", &kayak, "", "mention"]], "Saw: the canoe"),
        (14, &[&["q", &canoe, "", &chat.phone.crab.to_hex()]], "Saw: the canoe"),
        (4, &[&["e", &kayak]], "Saw: the kayak"),
        (14, &[&["e", &mine]], "the canoe"),
    ];
    for (kind, tags, quoted) in cases {
        chat.relay.put(&chat.event(kind, &format!("why {}?", tags[0].len()), tags));
        let quotation = format!("The message replies to:\n{quoted}");
        let is_it = |it: &Value| it["outside"] == quotation && it["text"] == format!("why {}?", tags[0].len());
        eventually("it was quoted", || chat.home.events("message").iter().any(is_it));
    }
    chat.relay.put(&chat.event(14, "unknown", &[&["e", &"0".repeat(64)]]));
    chat.phone.expect(&chat.relay, "Saw: unknown");
}

#[test]
fn only_a_clear_reaction_approves_and_a_deletion_erases_nothing() {
    let chat = Chat::start();
    let mine = chat.send(14, "hello", &[])["id"].as_str().unwrap().to_owned();
    chat.relay.put(&chat.event(7, "+", &[&["e", &chat.id_of("Saw: hello")]]));
    chat.relay.put(&chat.event(5, "", &[&["e", &"0".repeat(64)]]));
    chat.assert_told(&chat.event(5, "", &[&["e", &mine]]), "/forget");
    chat.send(14, &order("exec", json!({ "command": "echo ran > ran", "unsandboxed": true })), &[]);
    let question = chat.id_of("May I");
    chat.assert_told(&chat.event(7, "😂", &[&["e", &question]]), "or write yes or no");
    assert!(chat.home.files("files").is_empty());
    assert!(chat.send(7, "👍🏽", &[&["e", &question]])["outside"].is_null());
    assert_eq!((chat.home.read("files/ran").as_str(), chat.home.events("message").len()), ("ran\n", 5));
}

#[test]
fn what_cannot_be_read_is_answered_without_a_model() {
    let chat = Chat::start();
    let card = json!({ "contentType": "template", "content": "{}" }).to_string();
    let old = json!({ "contentType": "encryptedImage", "content": chat.site.url, "decryptSecret": "00" }).to_string();
    let (other, crab) = (Keys::generate(), Tag::public_key(chat.phone.crab));
    chat.relay.put(&chat.event(25050, "{}", &[&["type", "candidate"]]));
    let cases = [
        (chat.event(14, "[You've received a template via 0xChat!]", &[&["subContent", &card]]), "0xchat's cards"),
        (chat.event(4, &old, &[]), "0xchat's old form"),
        (chat.event(25050, "{}", &[&["type", "offer"]]), "cannot take calls"),
        (chat.event(10100, "", &[]), "secret chat"),
        (chat.event(444, "00", &[]), "Marmot"),
        (chat.event(1068, "a poll", &[]), "(kind 1068)"),
        (chat.event(14, " ", &[]), "nothing to read"),
        (chat.event(14, "for us three", &[&["p", &other.public_key().to_hex()]]), "groups"),
        (EventBuilder::new(NIP04, "garbled").tag(crab).finalize(&chat.phone.keys).unwrap(), "could not decrypt"),
    ];
    cases.iter().for_each(|(event, words)| chat.assert_told(event, words));
    assert!(chat.relay.mail(&other).is_empty() && chat.home.places_holding("for us three").is_empty());

    // An app that confirms each of crab's answers in a form of its own must not keep it answering.
    let (before, minute) = (chat.home.events("message").len(), Timestamp::now() + 60);
    for receipt in ["one", "two"] {
        chat.relay.put(&chat.phone.wrap(EventBuilder::new(Kind::Custom(16), receipt).custom_created_at(minute)));
    }
    let shared = chat.phone.rumor("nostr:note1abc").tag(Tag::parse(["subContent", &card]).unwrap());
    chat.relay.put(&chat.phone.wrap(shared.custom_created_at(minute + 1)));
    chat.phone.expect(&chat.relay, "Saw: nostr");
    assert_eq!(chat.home.events("message").len(), before + 2);
}
