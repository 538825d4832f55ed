"""The one table from a placement's settings to its model."""

from adpick.bandit.adaptive import Adaptive
from adpick.bandit.gaussian import Gaussian
from adpick.bandit.model import Model
from adpick.bandit.thompson import Thompson
from adpick.definitions import PlacementSettings, Policy, RewardModel
from adpick.errors import Invalid

_MODELS: dict[tuple[Policy, RewardModel], type[Model]] = {
    ("thompson", "bernoulli"): Thompson,
    ("thompson", "gaussian"): Gaussian,
    ("adaptive", "bernoulli"): Adaptive,
}


def model_class(settings: PlacementSettings) -> type[Model]:
    """Raises Invalid for settings that no model serves."""
    model = _MODELS.get((settings.policy, settings.reward_model))
    if model is None:
        served = " or ".join(rewards for policy, rewards in _MODELS if policy == settings.policy)
        raise Invalid(f"the {settings.policy} policy needs reward_model {served}")
    if settings.context and settings.policy != "adaptive":
        raise Invalid("context needs the adaptive policy, with reward_model bernoulli")
    if settings.objective != "clicks" and settings.policy != "adaptive":
        raise Invalid("that objective needs the adaptive policy, with reward_model bernoulli")
    return model
