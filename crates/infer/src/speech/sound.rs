//! A recording's file as the samples that Whisper hears.

use std::f32::consts::PI;
use std::io::{Cursor, ErrorKind};

use anyhow::{Context, Result, ensure};
use opus_pure::{MAX_PACKET_SAMPLES, OpusDecoder};
use symphonia::core::codecs::audio::well_known::{CODEC_ID_MP3, CODEC_ID_OPUS};
use symphonia::core::errors::Error;
use symphonia::core::formats::TrackType;
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;

use crate::network::cores::dot;

pub const RATE: usize = 16_000;
const MOST_MINUTES: usize = 30;
const UNKNOWN: &str = "it is damaged, or is not Opus, AAC, MP3 or WAV";
/// How many zero crossings on each side the resampling filter spans.
const CROSSINGS: usize = 16;

/// One channel, at [`RATE`].
pub struct Sound(pub Vec<f32>);

impl Sound {
    pub fn decode(bytes: Vec<u8>) -> Result<Self> {
        let stream = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
        let probed =
            symphonia::default::get_probe().probe(&Default::default(), stream, Default::default(), Default::default());
        let mut format = probed.ok().context(UNKNOWN)?;
        let track = format.default_track(TrackType::Audio).context("it holds no sound")?.clone();
        let codec = track.codec_params.as_ref().and_then(|codec| codec.audio()).context(UNKNOWN)?;
        let check_length = |frames: usize, rate: usize| {
            ensure!((1000..=384_000).contains(&rate), UNKNOWN);
            ensure!(frames <= MOST_MINUTES * 60 * rate, "it is longer than the limit of {MOST_MINUTES} minutes");
            Ok(())
        };
        // Each adds a packet's samples, and returns their rate.
        type Decode = Box<dyn FnMut(&Packet, &mut Vec<f32>) -> Result<usize>>;
        let mut decode: Decode = if codec.codec == CODEC_ID_OPUS {
            let (mut decoder, mut room) = (OpusDecoder::new(RATE as i32, 1)?, vec![0.0; MAX_PACKET_SAMPLES]);
            Box::new(move |packet, samples| {
                let length = decoder.decode(&packet.data, MAX_PACKET_SAMPLES / 3, &mut room)?;
                samples.extend(&room[..length]);
                Ok(RATE)
            })
        } else {
            let decoder = symphonia::default::get_codecs().make_audio_decoder(codec, &Default::default());
            let (mut decoder, mut room) = (decoder.ok().context(UNKNOWN)?, Vec::<f32>::new());
            Box::new(move |packet, samples| {
                let decoded = decoder.decode(packet)?;
                let channels = decoded.spec().channels().count().max(1);
                decoded.copy_to_vec_interleaved(&mut room);
                samples.extend(room.chunks(channels).map(|frame| frame.iter().sum::<f32>() / channels as f32));
                Ok(decoded.spec().rate() as usize)
            })
        };
        let (mut samples, mut rate, mut packets, mut damaged) = (Vec::new(), RATE, 0, 0);
        loop {
            let packet = match format.next_packet() {
                Ok(Some(packet)) if packet.track_id == track.id => packet,
                Ok(Some(_)) => continue,
                Ok(None) => break,
                // A recorder that writes as it goes never states the length.
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => break,
                Err(_) => anyhow::bail!("it is damaged after {} seconds", samples.len() / rate),
            };
            packets += 1;
            decode(&packet, &mut samples).map_or_else(|_| damaged += 1, |own| rate = own);
            check_length(samples.len(), rate)?;
        }
        ensure!(
            !samples.is_empty() && damaged * 50 <= packets + 50 && samples.iter().all(|it| it.is_finite()),
            "it is damaged"
        );
        // An MP3's length may be a guess, and a stream's a stand-in that is far too large.
        let stated = track.num_frames.zip(codec.sample_rate).map(|(frames, rate)| frames as f64 / f64::from(rate));
        let stated = stated.filter(|seconds| codec.codec != CODEC_ID_MP3 && *seconds <= (MOST_MINUTES * 60) as f64);
        let seconds = samples.len() as f64 / rate as f64;
        ensure!(
            stated.is_none_or(|stated| seconds + 1.0 > stated),
            "it is damaged, and breaks off after {seconds:.0} seconds"
        );
        Ok(Self(if rate == RATE { samples } else { resampled(&samples, rate) }))
    }
}

/// By a windowed sinc, worked out for each place between two samples where a new one can fall.
fn resampled(samples: &[f32], rate: usize) -> Vec<f32> {
    const PLACES: usize = 256;
    let cutoff = (RATE as f32 / rate as f32).min(1.0);
    let reach = (CROSSINGS as f32 / cutoff) as usize;
    let filter = |place: usize| {
        Vec::from_iter((0..2 * reach).map(|tap| {
            let distance = tap as f32 - reach as f32 - place as f32 / PLACES as f32;
            let sinc = if distance == 0.0 { cutoff } else { (PI * cutoff * distance).sin() / (PI * distance) };
            sinc * (0.5 + 0.5 * (PI * distance / reach as f32).cos())
        }))
    };
    let (filters, silence) = (Vec::from_iter((0..PLACES).map(filter)), vec![0.0; reach]);
    let padded = [&silence, samples, &silence].concat();
    let each = (0..samples.len() * RATE / rate).map(|at| {
        let (start, place) = (at * rate / RATE, at * rate % RATE * PLACES / RATE);
        dot(&padded[start..start + 2 * reach], &filters[place])
    });
    each.collect()
}

#[test]
fn resampling_keeps_a_voice_and_drops_what_would_fold_into_it() {
    let tone = |pitch: f64, rate: usize| {
        Vec::from_iter((0..rate).map(|at| (std::f64::consts::TAU * pitch * at as f64 / rate as f64).sin() as f32))
    };
    let differ =
        |one: &[f32], other: &[f32]| one.iter().zip(other).skip(50).take(15_000).any(|(a, b)| (a - b).abs() > 0.02);
    for rate in [8000, 22_050, 44_100, 48_000] {
        assert!(!differ(&resampled(&tone(1000.0, rate), rate), &tone(1000.0, RATE)), "{rate}");
    }
    assert!(!differ(&resampled(&tone(11_000.0, 44_100), 44_100), &[0.0; RATE]));
}
