//! The order of a node's moves by merit.

use shakmaty::Move;

use super::Params;
use super::node::{Node, Proof};
use super::select::select_among;

/// In analysis, what a value that rests on one visit is marked down by.
const DOUBT: f64 = 0.5;

/// A move, with what the search knows of it.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    pub place: usize,
    pub step: Move,
    pub visits: u32,
    /// For the side that makes the move.
    pub value: f64,
    pub proof: Option<Proof>,
    pub child: Option<&'a Node>,
    prior: f32,
}

/// The moves of `node`: quick wins first, slow losses last, and the others by visits. A certain draw
/// comes before those unless their best looks better than a draw.
///
/// With several `lines`, visits are shared out alike, so the order goes by value.
pub(super) fn ranked(node: &Node, lines: usize) -> Vec<Choice<'_>> {
    let mut choices: Vec<Choice> = (0..node.edges.len()).map(|at| choice(node, at)).collect();
    if lines > 1 {
        sort_for_analysis(&mut choices, lines);
        return choices;
    }
    choices.sort_by(|a, b| {
        let by_value = b.value.total_cmp(&a.value);
        (b.visits.cmp(&a.visits).then(by_value)).then(b.prior.total_cmp(&a.prior))
    });
    let favourite = choices.iter().find(|choice| choice.proof.is_none());
    let ahead = favourite.is_some_and(|choice| choice.visits > 0 && choice.value > 0.0);
    choices.sort_by_key(|choice| match choice.proof {
        Some(Proof::Draw) if !ahead => (1, 0),
        Some(Proof::Draw) => (3, 0),
        proof => by_mate(proof),
    });
    choices
}

/// The root's child to search next when several `lines` are wanted. `None` once those are proven.
///
/// The least visited of them is searched as if the better ones were not legal, so that any other
/// move can take its place.
pub(super) fn neglected_line(root: &mut Node, params: &Params, lines: usize) -> Option<usize> {
    let choices = ranked(root, lines);
    let rank = open_rank(root, &choices, lines)?;
    if choices[rank].child.is_none() {
        return Some(root.try_next());
    }
    let better: Vec<usize> = choices[..rank].iter().map(|choice| choice.place).collect();
    Some(select_among(root, params, |place, child| {
        child.proof.is_none() && !better.contains(&place)
    }))
}

/// Whether more simulations could not change the best `lines`.
pub(super) fn is_decided(root: &Node, lines: usize) -> bool {
    match lines {
        ..=1 => root.proof.is_some(),
        _ => root.is_expanded() && open_rank(root, &ranked(root, lines), lines).is_none(),
    }
}

/// The rank of the least visited unproven line. Below a line of certain draws, a better may hide.
fn open_rank(root: &Node, choices: &[Choice], lines: usize) -> Option<usize> {
    let effort = |&rank: &usize| {
        let child = root.children.get(choices[rank].place);
        child.map_or(0, |child| child.visits + u32::from(child.pending))
    };
    let is_open = |rank: &usize| choices[*rank].proof.is_none();
    let shown = lines.min(choices.len());
    let all_win = matches!(choices[shown - 1].proof, Some(Proof::Loss(_)));
    let hidden = || (shown..choices.len()).find(is_open).filter(|_| !all_win);
    (0..shown)
        .filter(is_open)
        .min_by_key(effort)
        .or_else(hidden)
}

fn choice(node: &Node, place: usize) -> Choice<'_> {
    let (edge, child) = (node.edges[place], node.children.get(place));
    let visited = child.filter(|child| child.visits > 0);
    Choice {
        place,
        step: edge.step,
        visits: visited.map_or(0, |child| child.visits),
        value: visited.map_or(node.value, |child| -child.value),
        proof: child.and_then(|child| child.proof),
        child,
        prior: edge.prior,
    }
}

/// The `lines` with the surest high values come first, in the order of their values.
fn sort_for_analysis(choices: &mut [Choice], lines: usize) {
    let sort = |choices: &mut [Choice], doubt: f64| {
        let worth = |choice: &Choice| match (choice.proof, choice.visits) {
            (Some(_), _) => choice.value,
            (None, 0) => f64::NEG_INFINITY,
            (None, visits) => choice.value - doubt / f64::from(visits).sqrt(),
        };
        choices.sort_by(|a, b| {
            let by_worth = worth(b).total_cmp(&worth(a));
            by_mate(a.proof).cmp(&by_mate(b.proof)).then(by_worth)
        });
    };
    sort(choices, DOUBT);
    let shown = lines.min(choices.len());
    sort(&mut choices[..shown], 0.0);
}

fn by_mate(proof: Option<Proof>) -> (u8, i16) {
    match proof {
        Some(Proof::Loss(plies)) => (0, i16::from(plies)),
        Some(Proof::Win(plies)) => (4, -i16::from(plies)),
        _ => (2, 0),
    }
}
