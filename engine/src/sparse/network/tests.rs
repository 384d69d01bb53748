use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::*;
use crate::sparse::Twin;

/// The positions of a game in which each move is picked by a hash.
fn game(seed: u64) -> impl Iterator<Item = Chess> {
    let mut ply = 0_u64;
    let next = move |position: &Chess| {
        ply += 1;
        let moves = position.legal_moves();
        let pick = xxh3_64_with_seed(&ply.to_le_bytes(), seed).checked_rem(moves.len() as u64)?;
        position.clone().play(moves[pick as usize]).ok()
    };
    std::iter::successors(Some(Chess::new()), next).take(200)
}

#[test]
fn vector_and_portable_paths_agree_bit_for_bit() {
    let (plain, narrower) = (Cpu::BASELINE, Cpu::narrower());
    for (width, cpu) in [(8, plain), (128, plain), (200, plain), (128, narrower)] {
        let network = Network::untrained(width, 1);
        for position in (0..5).flat_map(game) {
            assert_eq!(
                network.value(&position).to_bits(),
                network.value_on(cpu, &position).to_bits()
            );
            let moves = position.legal_moves();
            let (mut vector, mut portable) = (vec![0.0; moves.len()], vec![1.0; moves.len()]);
            network.policy(&position, &moves, &mut vector);
            network.policy_on(cpu, &position, &moves, &mut portable);
            assert_eq!(vector, portable);
        }
    }
}

#[test]
fn so_do_a_twins() {
    for (width, cpu) in [
        (8, Cpu::BASELINE),
        (200, Cpu::BASELINE),
        (128, Cpu::narrower()),
    ] {
        let twin = Twin::untrained(width, 1);
        for position in (0..5).flat_map(game) {
            assert_eq!(
                twin.value(&position).to_bits(),
                twin.value_on(cpu, &position).to_bits()
            );
            let moves = position.legal_moves();
            let (mut vector, mut portable) = (vec![0.0; moves.len()], vec![1.0; moves.len()]);
            twin.policy(&position, &moves, &mut vector);
            twin.policy_on(&position, &moves, &mut portable);
            assert_eq!(vector, portable);
        }
    }
}

#[test]
fn a_side_sees_the_same_rows_whoever_is_to_move() {
    for position in (0..20).flat_map(game) {
        let Ok(passed) = position.clone().swap_turn() else {
            continue;
        };
        let [mut moving, mut waiting] =
            [&position, &passed].map(|p| View::new(p).both_views().rows);
        moving
            .iter_mut()
            .chain(&mut waiting)
            .for_each(|rows| rows.sort_unstable());
        waiting.reverse();
        assert_eq!(moving, waiting);
    }
}

#[test]
fn the_largest_weights_do_not_overflow() {
    let table = vec![-1000.0; INPUTS];
    let [sum] =
        Columns::<1>::new(&table, &[0.0], 0, MAX_INPUTS).sum(&View::new(&Chess::new()).inputs());
    assert!((sum / -64_000.0 - 1.0).abs() < 0.001, "{sum}");
}

/// A new number here means a new bench signature, so it must be the same on every platform.
#[test]
fn every_cpu_gives_these_bits() {
    let network = Network::untrained(128, 0);
    let mut hash = 0;
    for position in (0..5).flat_map(game) {
        let moves = position.legal_moves();
        let mut outputs = vec![0.0; moves.len()];
        network.policy(&position, &moves, &mut outputs);
        outputs.push(network.value(&position));
        for output in outputs {
            hash = xxh3_64_with_seed(&output.to_le_bytes(), hash);
        }
    }
    assert_eq!(hash, 9_568_523_057_335_657_124);
}
