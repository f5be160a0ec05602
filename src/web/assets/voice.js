// The microphone button. One press starts a recording, and the next ends it.

import { toast } from "./forms.js";

/** Ten minutes at this rate are 2.4 MB. */
const BITS_A_SECOND = 32_000;
const LONGEST_MS = 29 * 60_000;

/** A recording of the owner's own voice, whose words count as typed. */
export class VoiceNote extends File {}

/**
 * A browser offers the microphone only on loopback or over HTTPS.
 * @param {HTMLElement} button
 * @param {(note: VoiceNote) => void} take
 */
export function offerRecording(button, take) {
  /** @type {MediaRecorder | undefined} */
  let recorder;
  button.hidden = !navigator.mediaDevices || !window.MediaRecorder;
  button.onclick = async () => {
    if (recorder?.state === "recording") return recorder.stop();
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => null);
    if (!stream) return toast("There is no microphone, or this page may not use it.", { failed: true });
    const own = (recorder = new MediaRecorder(stream, { audioBitsPerSecond: BITS_A_SECOND }));
    const timer = setTimeout(() => own.stop(), LONGEST_MS);
    own.ondataavailable = ({ data }) => {
      clearTimeout(timer);
      stream.getTracks().forEach((track) => track.stop());
      button.ariaPressed = "false";
      if (data.size) take(new VoiceNote([data], "Voice note", { type: data.type }));
    };
    own.start();
    button.ariaPressed = "true";
    toast("Recording. Press the microphone again to send it.");
  };
}
