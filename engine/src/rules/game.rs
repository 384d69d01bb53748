//! A game: a starting position, the moves since, and how it ended.

use shakmaty::{Chess, Color, Move, Position};

use super::{RulesError, key, parse_fen, parse_move, repeats};

/// The halfmove clock at which a game is drawn.
pub const FIFTY_MOVES: u32 = 100;

/// Draws that a player could claim end the game when they happen, not when a move would allow one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Checkmate { winner: Color },
    Stalemate,
    InsufficientMaterial,
    FiftyMoves,
    Repetition,
}

impl Ending {
    pub fn winner(self) -> Option<Color> {
        match self {
            Self::Checkmate { winner } => Some(winner),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Checkmate { .. } => "checkmate",
            Self::Stalemate => "stalemate",
            Self::InsufficientMaterial => "insufficient_material",
            Self::FiftyMoves => "fifty_moves",
            Self::Repetition => "repetition",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Game {
    start: Chess,
    position: Chess,
    moves: Vec<Move>,
    keys: Vec<u64>,
}

impl Default for Game {
    fn default() -> Self {
        Self::new(Chess::new())
    }
}

impl Game {
    pub fn new(start: Chess) -> Self {
        Self {
            keys: vec![key(&start)],
            position: start.clone(),
            moves: Vec::new(),
            start,
        }
    }

    pub fn from_fen(fen: &str) -> Result<Self, RulesError> {
        parse_fen(fen).map(Self::new)
    }

    pub fn start(&self) -> &Chess {
        &self.start
    }

    pub fn position(&self) -> &Chess {
        &self.position
    }

    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    /// The key of every position so far, the present one last.
    pub fn keys(&self) -> &[u64] {
        &self.keys
    }

    /// Plays a move that is known to be legal. Play may go on after a draw, as GUIs allow.
    pub fn play(&mut self, legal: Move) {
        debug_assert!(self.position.is_legal(legal));
        self.position.play_unchecked(legal);
        self.moves.push(legal);
        self.keys.push(key(&self.position));
    }

    /// Plays a move written as UCI. An illegal one leaves the game as it was.
    pub fn play_uci(&mut self, text: &str) -> Result<Move, RulesError> {
        parse_move(&self.position, text).inspect(|&legal| self.play(legal))
    }

    /// The moves played since `earlier`, if this game continues it.
    pub fn since(&self, earlier: &Game) -> Option<&[Move]> {
        let same_start =
            self.start == earlier.start && self.start.halfmoves() == earlier.start.halfmoves();
        self.moves
            .strip_prefix(earlier.moves())
            .filter(|_| same_start)
    }

    pub fn ending(&self) -> Option<Ending> {
        let position = &self.position;
        if position.legal_moves().is_empty() {
            Some(if position.is_check() {
                Ending::Checkmate {
                    winner: !position.turn(),
                }
            } else {
                Ending::Stalemate
            })
        } else if position.is_insufficient_material() {
            Some(Ending::InsufficientMaterial)
        } else if position.halfmoves() >= FIFTY_MOVES {
            Some(Ending::FiftyMoves)
        } else if repeats(&self.keys, position.halfmoves()) >= 2 {
            Some(Ending::Repetition)
        } else {
            None
        }
    }
}
