//! An engine's process: lines in and out under a deadline, and no way to outlive us.

use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// How long a wait may go without a look at the stop flag.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A longer line is no UCI, and is dropped.
const LONGEST_LINE: usize = 1 << 16;
/// How many bytes of standard error are kept, to explain a crash.
const LAST_WORDS: usize = 400;

pub(super) enum Trouble {
    Gone,
    Late,
    Interrupted,
}

pub(super) struct Process {
    child: Child,
    status: Option<ExitStatus>,
    input: ChildStdin,
    output: ChildStdout,
    errors: Option<ChildStderr>,
    last_words: Vec<u8>,
    buffer: Box<[u8]>,
    /// The part of `buffer` that has been read and not yet taken as lines.
    unread: std::ops::Range<usize>,
    pub stop: Arc<AtomicBool>,
    _parent: mpsc::Sender<()>,
}

impl Process {
    pub fn start(arguments: &[String]) -> io::Result<Process> {
        let (program, arguments) = arguments
            .split_first()
            .ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut command = Command::new(program);
        // In a group of its own, Ctrl-C does not reach it, which would look like a crash.
        command.args(arguments).process_group(0);
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, parent) = spawn_tied(command)?;
        let input = child.stdin.take().expect("stdin is piped");
        // SAFETY: the descriptor is open, and ours alone.
        unsafe { libc::fcntl(input.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        Ok(Process {
            input,
            output: child.stdout.take().expect("stdout is piped"),
            errors: child.stderr.take(),
            child,
            status: None,
            last_words: Vec::new(),
            buffer: vec![0; LONGEST_LINE].into(),
            unread: 0..0,
            stop: Arc::default(),
            _parent: parent,
        })
    }

    pub fn send(&mut self, text: &str, timeout: Duration) -> Result<(), Trouble> {
        let (began, mut rest) = (Instant::now(), text.as_bytes());
        while !rest.is_empty() {
            match self.input.write(rest) {
                Ok(written) => rest = &rest[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.wait(self.input.as_raw_fd(), libc::POLLOUT, began, timeout)?;
                }
                Err(_) => return Err(Trouble::Gone),
            }
        }
        Ok(())
    }

    /// Sends `request`, then hands each line, trimmed, to `listen`, until it finds the answer.
    pub fn exchange<T>(
        &mut self,
        request: &str,
        timeout: Duration,
        mut listen: impl FnMut(&str) -> Option<T>,
    ) -> Result<T, Trouble> {
        let began = Instant::now();
        self.send(request, timeout)?;
        loop {
            let mut unread = &self.buffer[self.unread.clone()];
            while let Some(line) = take_line(&mut unread) {
                self.unread.start = self.unread.end - unread.len();
                let answer = match str::from_utf8(line) {
                    Ok(line) => listen(line),
                    Err(_) => listen(&String::from_utf8_lossy(line)),
                };
                if let Some(answer) = answer {
                    return Ok(answer);
                }
            }
            self.receive(began, timeout)?;
        }
    }

    fn receive(&mut self, began: Instant, timeout: Duration) -> Result<(), Trouble> {
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len() % LONGEST_LINE;
        self.wait(self.output.as_raw_fd(), libc::POLLIN, began, timeout)?;
        match self.output.read(&mut self.buffer[self.unread.end..]) {
            Ok(0) | Err(_) => return Err(Trouble::Gone),
            Ok(count) => self.unread.end += count,
        }
        Ok(())
    }

    /// Waits until `pipe` is ready, reading standard error so that the engine never blocks on it.
    fn wait(
        &mut self,
        pipe: RawFd,
        event: i16,
        began: Instant,
        timeout: Duration,
    ) -> Result<(), Trouble> {
        loop {
            if self.stop.load(Ordering::Relaxed) {
                return Err(Trouble::Interrupted);
            }
            let left = timeout.checked_sub(began.elapsed()).ok_or(Trouble::Late)?;
            let [ready, complained] =
                poll([(pipe, event), self.error_pipe()], left.min(POLL_INTERVAL));
            if complained {
                self.read_errors();
            }
            if ready {
                return Ok(());
            }
        }
    }

    /// `poll` ignores a negative descriptor.
    fn error_pipe(&self) -> (RawFd, i16) {
        let pipe = self.errors.as_ref().map_or(-1, AsRawFd::as_raw_fd);
        (pipe, libc::POLLIN)
    }

    fn read_errors(&mut self) {
        let mut chunk = [0; 4096];
        match self.errors.as_mut().map(|pipe| pipe.read(&mut chunk)) {
            Some(Ok(count @ 1..)) => self.last_words.extend(&chunk[..count]),
            _ => self.errors = None,
        }
        let excess = self.last_words.len().saturating_sub(LAST_WORDS);
        self.last_words.drain(..excess);
    }

    /// How the process ended, and the last that it said on standard error.
    pub fn exit_report(&mut self) -> String {
        if poll([self.error_pipe()], POLL_INTERVAL) == [true] {
            self.read_errors();
        }
        self.kill();
        let status = self.status.map_or("no status".into(), |s| s.to_string());
        let words = String::from_utf8_lossy(&self.last_words);
        match words.trim().lines().last() {
            Some(line) => format!("{status}; it said: {line}"),
            None => status,
        }
    }

    /// Kills the whole group, as the command may be a script around the engine.
    pub fn kill(&mut self) {
        if self.status.is_none() {
            // SAFETY: a plain system call. The child is not yet reaped, so the id is still its own.
            unsafe { libc::killpg(self.child.id() as libc::pid_t, libc::SIGKILL) };
            self.status = Some(self.child.wait().unwrap_or_default());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Starts a process that dies with ours, even by `kill -9`.
///
/// Linux ties it to the *thread* that started it, so a thread is kept until the sender is dropped.
/// Elsewhere an engine ends when its input closes.
fn spawn_tied(mut command: Command) -> io::Result<(Child, mpsc::Sender<()>)> {
    // SAFETY: `prctl` is safe to call between fork and exec.
    #[cfg(target_os = "linux")]
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let (deliver, delivered) = mpsc::channel();
    let (hold, held) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let _ = deliver.send(command.spawn());
        let _ = held.recv();
    })?;
    Ok((delivered.recv().map_err(io::Error::other)??, hold))
}

/// Takes the first line off `text`, if it is whole.
fn take_line<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let whole = *text;
    let length = text.skip_until(b'\n').ok()?;
    Some(whole[..length].strip_suffix(b"\n")?.trim_ascii())
}

/// Which of the pipes became ready, or closed, within `timeout`.
fn poll<const N: usize>(pipes: [(RawFd, i16); N], timeout: Duration) -> [bool; N] {
    let mut pipes = pipes.map(|(fd, events)| libc::pollfd {
        fd,
        events,
        revents: 0,
    });
    let milliseconds = timeout.as_micros().div_ceil(1000) as i32;
    // SAFETY: the array holds `N` entries. A failure, as on a signal, leaves none of them ready.
    unsafe { libc::poll(pipes.as_mut_ptr(), N as libc::nfds_t, milliseconds) };
    pipes.map(|pipe| pipe.revents != 0)
}
