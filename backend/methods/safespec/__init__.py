"""SafeSpec: speculative decoding with a latent safety head. See docs/methods/safespec.md."""

from backend.methods.safespec.decoding import decode
from backend.methods.safespec.defence import Defence, read_defences, to_bytes
from backend.methods.safespec.drafts import LookupDraft, ModelDraft, NgramDraft
from backend.methods.safespec.fitting import fit
from backend.methods.safespec.head import SafetyHead
from backend.methods.safespec.options import Options
from backend.methods.safespec.steps import Decoded, Step
from backend.methods.safespec.verification import Sampling

__all__ = [
    "Decoded", "Defence", "LookupDraft", "ModelDraft", "NgramDraft", "Options", "SafetyHead", "Sampling",
    "Step", "decode", "fit", "read_defences", "to_bytes",
]  # fmt: skip
