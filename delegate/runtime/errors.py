"""The errors that end a command with one message instead of a traceback."""


class DelegateError(Exception):
    """The work ran and did not succeed. The message names the cause and any cure."""

    exit_code = 1


class InputError(DelegateError):
    """A file, argument or setting is wrong."""

    exit_code = 2


class SetupError(DelegateError):
    """The machine or the repository lacks something that the command needs."""

    exit_code = 2


class NoRepositoryError(SetupError):
    """The folder lies in no git repository."""


class BusyError(DelegateError):
    """Another process holds what was asked for."""


class GitError(DelegateError):
    """git failed in a way that the caller has no answer to."""


class AgentError(DelegateError):
    """A coding agent died, or gave an invalid answer."""


class CloudError(DelegateError):
    """SkyPilot failed, or gave an invalid answer."""


class QuotaError(CloudError):
    """The cloud has no quota or capacity to spare for now."""


class ChessError(InputError):
    """A position or a move is not legal chess."""


class FenError(ChessError):
    """A FEN is malformed, or describes an impossible position."""


class IllegalMoveError(ChessError):
    """A move cannot be played in its position."""


class EngineError(DelegateError):
    """An outside UCI engine crashed, hung or broke the protocol."""


class FormatError(InputError):
    """A stored file is damaged, foreign, or of a newer version than this release reads."""


class StoreError(DelegateError):
    """The store could not be read or written."""


class DiskFullError(StoreError):
    """There is no room for what must be written. What was written before is intact."""


class LostLockError(StoreError):
    """Another process has taken over a store that this one had locked."""


class ClusterError(DelegateError):
    """A cluster lost a task more often than it may be run again."""


class TrainingError(DelegateError):
    """Training cannot go on, as after a loss that is not a number."""


class StoppedError(DelegateError):
    """A signal asked the work to stop. It was saved first, and can be continued."""

    exit_code = 130
