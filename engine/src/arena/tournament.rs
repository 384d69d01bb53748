//! The fixtures, and the threads that play them.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::shared::{Progress, Report, Shared};
use super::worker::Worker;
use super::{Fixture, Terms};

/// Games start in the order of their fixtures, and finish in any.
pub struct Tournament {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    sender: Sender<Report>,
    reports: Receiver<Report>,
}

impl Tournament {
    /// Nothing is played until [`Tournament::place`] is called.
    pub fn new(terms: Terms, fixtures: Vec<Fixture>) -> Self {
        let (sender, reports) = mpsc::channel();
        let shared = Arc::new(Shared {
            terms,
            fixtures,
            next: AtomicUsize::new(0),
            threads: AtomicUsize::new(0),
            width: AtomicUsize::new(0),
            progress: Progress::default(),
            stop: Arc::default(),
        });
        Self {
            shared,
            workers: Vec::new(),
            sender,
            reports,
        }
    }

    /// From now on, keeps `width` games going on each of `threads` threads.
    ///
    /// No game is abandoned, so placements can be tried on the match itself. A thread that is no
    /// longer wanted ends with its games, and is not started again.
    pub fn place(&mut self, threads: usize, width: usize) {
        let width = width.clamp(1, self.shared.terms.max_width.max(1));
        self.shared.width.store(width, Relaxed);
        self.shared.threads.store(threads.max(1), Relaxed);
        for number in self.workers.len()..threads.max(1) {
            let (shared, sender) = (Arc::clone(&self.shared), self.sender.clone());
            self.workers.push(thread::spawn(move || {
                if let Err(error) = Worker::new(number, &shared).and_then(|w| w.run(&sender)) {
                    shared.stop.store(true, Relaxed);
                    // Nobody listens once the tournament is dropped.
                    sender.send(Err(error)).ok();
                }
            }));
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.shared.progress
    }

    pub fn is_running(&self) -> bool {
        self.workers.iter().any(|worker| !worker.is_finished())
    }

    /// The next game to finish, or `None` if none does within `patience`.
    pub fn next(&self, patience: Duration) -> Option<Report> {
        self.reports.recv_timeout(patience).ok()
    }

    /// Abandons the games in progress, and waits until every thread and engine is gone.
    pub fn stop(&mut self) {
        self.shared.stop.store(true, Relaxed);
        for worker in self.workers.drain(..) {
            if let Err(panic) = worker.join() {
                std::panic::resume_unwind(panic);
            }
        }
    }
}

impl Drop for Tournament {
    /// Does not wait: a worker may need the GIL, which whoever drops this may hold.
    fn drop(&mut self) {
        self.shared.stop.store(true, Relaxed);
    }
}
