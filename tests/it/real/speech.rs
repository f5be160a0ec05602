//! The smallest Whisper, fetched as a user's is, on a recording from Debian's pocketsphinx-testdata.

use std::process::Command;

use crate::support::*;

const SPOKEN: &str = "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0880.wav";

#[test]
#[ignore = "needs ffmpeg and Whisper from Hugging Face; run by scripts/test-real.sh"]
fn each_form_that_phones_send_is_heard_and_noise_is_not() {
    let home = Home::with_config("jobs: { transcribe: builtin/openai/whisper-tiny }");
    let transcribe = |name: &str| home.start_with_hub(&["transcribe", home.path().join(name).to_str().unwrap()]).wait();
    let heard = |name: &str, options: &str| {
        let mut ffmpeg = Command::new("ffmpeg");
        assert!(
            ffmpeg
                .args(["-v", "error"])
                .args(options.split(' '))
                .arg(home.path().join(name))
                .status()
                .unwrap()
                .success()
        );
        transcribe(name)
    };
    for (name, options) in [
        ("a.ogg", "-c:a libopus -b:a 20k"),
        ("a.webm", "-c:a libopus -ac 2 -live 1"),
        ("a.m4a", "-ar 44100"),
        ("b.m4a", "-ar 48000 -movflags frag_keyframe+empty_moov"),
        ("a.mp3", "-ar 22050 -ac 2"),
        ("a.wav", "-ar 48000 -c:a pcm_s24le"),
    ] {
        let words = heard(name, &format!("-i {SPOKEN} {options}")).ok().out;
        assert!(words.contains("He was not") && words.contains("young man"), "{name}: {words}");
    }
    let late = heard("late.wav", &format!("-i {SPOKEN} -af adelay=28500")).ok().out;
    assert!(late.contains("was not") && late.contains("young man"), "{late}");
    for (name, source) in [("s.wav", "anullsrc"), ("n.wav", "anoisesrc=c=pink:seed=1"), ("t.wav", "sine=beep_factor=4")]
    {
        assert_eq!(heard(name, &format!("-f lavfi -i {source} -t 8")).ok().out, "", "{source}");
    }
    let long = heard("long.wav", "-f lavfi -i anullsrc=r=4000:cl=mono -t 1801");
    assert!(long.exits(1).err.contains("limit of 30 minutes"));
    for name in ["a.m4a", "a.wav"] {
        let whole = std::fs::read(home.path().join(name)).unwrap();
        std::fs::write(home.path().join(name), &whole[..whole.len() / 3]).unwrap();
        assert!(transcribe(name).exits(1).err.contains("damaged"), "{name}");
    }
}
