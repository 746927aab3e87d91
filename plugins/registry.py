"""Discovery of the installed plugins, and construction of their components by name."""

import pkgutil
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import attrs
import pluggy

from duelrank.core.errors import InputError, create_unknown_name_error
from duelrank.plugins import hookspecs
from duelrank.plugins.options import call_factory
lazy from duelrank.core.model import Model
lazy from duelrank.core.oracle import Oracle
lazy from duelrank.core.strategy import Strategy

_HOOK_BY_KIND = {
    "oracle": "duelrank_oracles",
    "strategy": "duelrank_strategies",
    "model": "duelrank_models",
    "reader": "duelrank_readers",
}


@attrs.frozen
class Component:
    """An oracle, strategy, model or reader. `target` is its factory, or "module:attribute"."""

    kind: str
    name: str
    plugin: str
    target: Callable[..., Any] | str

    def load_factory(self) -> Callable[..., Any]:
        """Return the factory, importing it if necessary."""
        if not isinstance(self.target, str):
            return self.target
        try:
            factory: Callable[..., Any] = pkgutil.resolve_name(self.target)
        except Exception as error:
            raise InputError(f"The {self.kind} {self.name} cannot be loaded: {error!r}") from error
        return factory

    def get_summary(self) -> str:
        """Return the first line of the factory's docstring."""
        return (self.load_factory().__doc__ or "").strip().partition("\n")[0]


class Registry:
    """The components by kind and name. A failing plugin is listed in `errors` and is skipped."""

    def __init__(self) -> None:
        self.components: dict[str, dict[str, Component]] = {kind: {} for kind in _HOOK_BY_KIND}
        self.errors: list[str] = []
        self._manager = pluggy.PluginManager(hookspecs.PROJECT_NAME)
        self._manager.add_hookspecs(hookspecs)
        # pluggy's loader would stop at the first entry point that fails. Built-ins load first.
        for entry_point in sorted(
            entry_points(group=hookspecs.PROJECT_NAME),
            key=lambda entry: (not entry.module.startswith("duelrank."), entry.name),
        ):
            try:
                plugin = entry_point.load()
            except (Exception, SystemExit) as error:
                self.errors.append(f"The plugin {entry_point.name} failed to load: {error!r}")
            else:
                self.register_plugin(plugin, entry_point.name)

    def register_plugin(self, plugin: object, plugin_name: str) -> None:
        """Register the components of `plugin` under `plugin_name`, or none if a hook fails."""
        other_plugins = list(self._manager.get_plugins())
        try:
            self._manager.register(plugin, plugin_name)
            self._manager.check_pending()  # a misspelled hook would never be called
            components = [
                Component(kind, name.lower() if kind == "reader" else name, plugin_name, target)
                for kind, hook_name in _HOOK_BY_KIND.items()
                for targets in self._manager.subset_hook_caller(hook_name, other_plugins)()
                for name, target in targets.items()
            ]
        except (Exception, SystemExit) as error:
            if plugin not in other_plugins and self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            self.errors.append(f"The plugin {plugin_name} failed to load: {error!r}")
            return
        for component in components:
            existing = self.components[component.kind].setdefault(component.name, component)
            if existing is not component:
                self.errors.append(
                    f"The plugin {plugin_name} defines the {component.kind} {component.name}, "
                    f"which is already registered by {existing.plugin}."
                )

    def has_listeners(self, event: str) -> bool:
        """Return whether any plugin implements the hook named `event`."""
        return bool(getattr(self._manager.hook, event).get_hookimpls())

    def emit_event(self, event: str, **arguments: Any) -> None:
        """Call the hook named `event` with `arguments`.

        Each plugin is called separately. One that raises is named in a warning and unregistered.
        """
        listeners = getattr(self._manager.hook, event).get_hookimpls()
        plugins = {listener.plugin_name: listener.plugin for listener in listeners}
        for plugin_name, plugin in plugins.items():
            other_plugins = [other for other in plugins.values() if other is not plugin]
            try:
                self._manager.subset_hook_caller(event, other_plugins)(**arguments)
            except Exception as error:
                self._manager.unregister(plugin)
                message = f"The plugin {plugin_name} failed in {event}: {error!r}"
                self.errors.append(message)
                warnings.warn(message, stacklevel=1)

    def _create_component(
        self, kind: str, name: str, options: Mapping[str, Any], argument: str | None = None
    ) -> Any:
        if not isinstance(name, str):
            raise InputError(f"{kind} must be a name or a {kind.title()}, got {name!r}.")
        if name not in self.components[kind]:
            error = create_unknown_name_error(kind, name, self.components[kind])
            raise InputError(" ".join([str(error), *self.errors]))
        return call_factory(name, self.components[kind][name].load_factory(), options, argument)

    def create_oracle(self, spec: str, options: Mapping[str, Any]) -> Oracle:
        """Create the oracle for `spec`, which is NAME or NAME:ARGUMENT, with `options`."""
        name, _, argument = spec.partition(":")
        oracle: Oracle = self._create_component("oracle", name, options, argument or None)
        return oracle

    def create_strategy(self, name: str, options: Mapping[str, Any]) -> Strategy:
        """Create the strategy registered as `name`, with `options`."""
        strategy: Strategy = self._create_component("strategy", name, options)
        strategy.name = name
        return strategy

    def create_model(self, name: str, options: Mapping[str, Any] | None = None) -> Model:
        """Create the model registered as `name`, with `options`."""
        model: Model = self._create_component("model", name, options or {})
        return model


@cache
def get_registry() -> Registry:
    """Return the registry of the installed plugins, loading them on the first call."""
    return Registry()


def make_oracle(spec: str, **options: Any) -> Oracle:
    """Create an oracle as the command line does: make_oracle("simulated:flip", n=100).

    Args:
        spec: The value of --oracle: NAME or NAME:ARGUMENT.
        options: The oracle's options. A string is converted to the option's type.
    """
    return get_registry().create_oracle(spec, options)
