//! A process on a terminal of the test's own.

use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use super::eventually;

pub struct Terminal {
    pub child: Child,
    keyboard: std::fs::File,
    pub unread: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let (mut near, mut far, unread) = (0, 0, Arc::new(Mutex::new(Vec::new())));
        let mut size = libc::winsize { ws_row: 60, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are valid or null, and each new descriptor gets one owner.
        let [keyboard, far] = unsafe {
            assert_eq!(
                libc::openpty(&mut near, &mut far, std::ptr::null_mut(), std::ptr::null_mut(), &raw mut size),
                0
            );
            [near, far].map(|descriptor| std::fs::File::from_raw_fd(descriptor))
        };
        let child =
            command.stdin(far.try_clone().unwrap()).stdout(far.try_clone().unwrap()).stderr(far).spawn().unwrap();
        let (mut screen, shown, mut bytes) = (keyboard.try_clone().unwrap(), unread.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = screen.read(&mut bytes) {
                shown.lock().unwrap().extend(&bytes[..length]);
            }
        });
        Self { child, keyboard, unread }
    }

    /// Waits for `words`, types `keys`, and returns what was shown since the last time.
    #[track_caller]
    pub fn answer(&mut self, words: &str, keys: &str) -> String {
        eventually(&format!("it showed {words:?}"), || {
            String::from_utf8_lossy(&self.unread.lock().unwrap()).contains(words)
        });
        let shown = String::from_utf8_lossy(&std::mem::take(&mut *self.unread.lock().unwrap())).into_owned();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        shown
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
