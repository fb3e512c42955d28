"""Learning a person's preferred action across contexts. See docs/preferences.md."""

from nudgelab.policies.preferences.model import PreferenceModel, Recommendation

__all__ = ["PreferenceModel", "Recommendation"]
