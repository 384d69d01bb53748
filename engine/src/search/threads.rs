//! Several threads on one tree. Each borrows a small branch, searches it alone, and gives it back.
//!
//! Only the few well-visited nodes above those branches are shared, under one lock.

use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use shakmaty::Chess;

use super::errand::Errand;
use super::node::Node;
use super::simulation::{Guides, Scout};

/// A branch is lent whole once it has at most one part in this many, times the threads, of all visits.
const PARTS_A_THREAD: u32 = 8;
/// An errand adds one part in this many to its branch's visits.
const GROWTH: u32 = 6;
const LONGEST_ERRAND: u32 = 96;

/// A stretch of work, which ends when the root has `goal` visits, at the `deadline`, or on a proof.
pub(super) struct Stretch<'a> {
    pub guides: Guides<'a>,
    pub position: &'a Chess,
    pub lines: usize,
    pub goal: u32,
    pub deadline: Option<Instant>,
}

impl Stretch<'_> {
    /// Works on an expanded `root` with a thread for each of `scouts`.
    pub fn run(&self, root: &mut Node, scouts: &mut [Scout]) {
        let small = root.visits / (PARTS_A_THREAD * scouts.len() as u32);
        let root = &Mutex::new(root);
        let (own, others) = scouts.split_first_mut().expect("there is a thread");
        thread::scope(|scope| {
            for scout in others {
                scope.spawn(move || self.work(root, scout, small));
            }
            self.work(root, own, small);
        });
    }

    fn work(&self, root: &Mutex<&mut Node>, scout: &mut Scout, small: u32) {
        let lock = || root.lock().expect("no thread of a search panics");
        let start = scout.walk.len();
        let mut root = lock();
        loop {
            let left = self
                .goal
                .saturating_sub(root.visits + u32::from(root.pending));
            if left == 0 || root.proof.is_some() && self.lines <= 1 {
                return;
            }
            let mut position = self.position.clone();
            let way = (&mut position, &mut scout.walk);
            let is_small = |node: &Node| node.visits <= small;
            match Errand::set_out(&mut root, self.guides.params, self.lines, way, is_small) {
                Some(mut errand) => {
                    let mut branch = errand.end(&mut root).take_branch();
                    let simulations = (1 + branch.visits / GROWTH).min(LONGEST_ERRAND).min(left);
                    errand.announce(&mut root, simulations as u16);
                    drop(root);
                    scout.visit(&self.guides, &mut branch, &position, simulations, None);
                    root = lock();
                    errand.come_back(&mut root, |node| *node = branch);
                }
                None if root.pending == 0 => return scout.walk.rewind(start),
                None => {
                    drop(root);
                    thread::yield_now();
                    root = lock();
                }
            }
            scout.walk.rewind(start);
            if self.deadline.is_some_and(|time| Instant::now() >= time) {
                return;
            }
        }
    }
}
