"""One interface to local and served language models. See docs/models/language.md."""

from backend.models.language.cache import CachedModel, CallCache
from backend.models.language.conversation import (
    Conversational,
    ToolCall,
    Turn,
    json_object,
    picture_part,
    text_part,
    tool,
    tool_result,
)
from backend.models.language.endpoint import EndpointModel
from backend.models.language.interface import DEFAULT_MODEL, LanguageModel, Message, Prompt, Reply
from backend.models.language.likelihood import reply_log_probs, token_log_probs
from backend.models.language.local import LocalModel, shared_model
from backend.models.language.sampling import Sample, sample

__all__ = [
    "DEFAULT_MODEL", "CachedModel", "CallCache", "Conversational", "EndpointModel", "LanguageModel",
    "LocalModel", "Message", "Prompt", "Reply", "Sample", "ToolCall", "Turn", "json_object", "picture_part",
    "reply_log_probs", "sample", "shared_model", "text_part", "token_log_probs", "tool", "tool_result",
]  # fmt: skip
