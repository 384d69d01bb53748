//! A game's moves as PGN writes them.

use shakmaty::Position;
use shakmaty::san::SanPlus;

use super::seat::Thought;
use crate::client::ReportedScore;
use crate::rules::Game;

/// The export format allows 79 characters a line.
const LINE: usize = 79;

/// Numbered moves in standard algebraic notation, each with a comment, then `result`.
///
/// `thoughts` are those of the last moves. The moves before them are the opening.
pub fn movetext(game: &Game, thoughts: &[Thought], result: &str) -> String {
    let mut position = game.start().clone();
    let mut text = String::new();
    let mut line_start = 0;
    let mut write = |token: &str| {
        if text.len() - line_start + 1 + token.len() > LINE {
            text.push('\n');
            line_start = text.len();
        } else if !text.is_empty() {
            text.push(' ');
        }
        text.push_str(token);
    };
    let opening = game.moves().len() - thoughts.len();
    for (ply, &played) in game.moves().iter().enumerate() {
        let (number, white) = (position.fullmoves(), position.turn().is_white());
        let san = SanPlus::from_move_and_play_unchecked(&mut position, played);
        let comment = match ply.checked_sub(opening) {
            Some(index) => comment(&thoughts[index]),
            None => "book".to_owned(),
        };
        write(&match (white, ply) {
            (true, _) => format!("{number}. {san} {{{comment}}}"),
            (false, 0) => format!("{number}... {san} {{{comment}}}"),
            (false, _) => format!("{san} {{{comment}}}"),
        });
    }
    write(result);
    text
}

/// As cutechess writes it, with the nodes as fastchess adds them: `+0.31/14 0.520s, n=81234`.
///
/// The score is the mover's, in pawns, or `M` and the plies until mate.
fn comment(thought: &Thought) -> String {
    let score = match thought.summary.score {
        Some(ReportedScore::Cp(0)) => "0.00".to_owned(),
        Some(ReportedScore::Cp(centipawns)) => format!("{:+.2}", f64::from(centipawns) / 100.0),
        Some(ReportedScore::Mate(moves @ 1..)) => format!("+M{}", 2 * i64::from(moves) - 1),
        Some(ReportedScore::Mate(moves)) => format!("-M{}", -2 * i64::from(moves)),
        None => return format!("{:.3}s", thought.time.as_secs_f64()),
    };
    let (depth, nodes) = (thought.summary.depth, thought.summary.nodes);
    format!(
        "{score}/{depth} {:.3}s, n={nodes}",
        thought.time.as_secs_f64()
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::client::Summary;

    fn thought(score: Option<ReportedScore>) -> Thought {
        let (depth, nodes) = (3, 90);
        Thought {
            summary: Summary {
                score,
                depth,
                nodes,
            },
            time: Duration::from_millis(52),
        }
    }

    #[test]
    fn scores_are_written_as_cutechess_writes_them() {
        for (score, text) in [
            (Some(ReportedScore::Cp(31)), "+0.31/3 0.052s, n=90"),
            (Some(ReportedScore::Cp(0)), "0.00/3 0.052s, n=90"),
            (Some(ReportedScore::Mate(2)), "+M3/3 0.052s, n=90"),
            (Some(ReportedScore::Mate(-2)), "-M4/3 0.052s, n=90"),
            (None, "0.052s"),
        ] {
            assert_eq!(comment(&thought(score)), text);
        }
    }

    #[test]
    fn a_game_that_black_starts_is_numbered_from_its_position() {
        let fen = "rnbqkbnr/pppppppp/8/8/8/5P2/PPPPP1PP/RNBQKBNR b KQkq - 0 7";
        let mut game = Game::from_fen(fen).unwrap();
        for text in ["e7e5", "g2g4", "d8h4"] {
            game.play_uci(text).unwrap();
        }
        let text = movetext(&game, &[thought(None)], "0-1");
        assert_eq!(text, "7... e5 {book} 8. g4 {book} Qh4# {0.052s} 0-1");
    }
}
