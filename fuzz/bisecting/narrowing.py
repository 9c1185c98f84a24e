"""Between which two neighbouring builds a bug came or went: first among releases, then among nightlies."""

from collections.abc import Callable, Sequence

from packaging.version import Version

from grapfuzz.corpus.errors import BadInput, Fault, Inconclusive
from grapfuzz.findings.finding import Build, Finding, Presence, Turn
from grapfuzz.oracles.lab import Lab
from grapfuzz.targets import index
from grapfuzz.targets.environments import interpreter
from grapfuzz.triage.presence import presence

_STEPS = (0, 3, 15)


class Narrowing:
    def __init__(self, finding: Finding, note: Callable[[str], None]) -> None:
        self._finding, self._note = finding, note
        # The answer of each version that was tried.
        self.tried: dict[str, Presence] = {}
        # None for one that could not be installed, or gave no answer.
        self._builds: dict[Version, Build | None] = {}

    def between(self, first: str, second: str) -> Turn:
        """Each is what `--target` takes, in either order. Raises Inconclusive if the two answer alike."""
        before, after = sorted((self._end(first), self._end(second)), key=_age)
        if before.shows == after.shows:
            both = "both show" if before.shows else "neither shows"
            raise Inconclusive(
                f"of TensorFlow {before.version} and {after.version}, {both} the bug: "
                "--between needs one build with the bug and one without"
            )
        before, after = self._halved(before, after, index.releases_between(_age(before), _age(after)))
        nightlies = index.nightlies()
        before, after = self._halved(before, after, nightlies)
        # A release is cut from the main branch some days before the nightlies take the next number, and may
        # get a fix that the main branch got later. So a nightly beyond it may give the same answer.
        if _age(after).is_devrelease and not _age(before).is_devrelease:
            before = self._alike(before, [each for each in nightlies[::-1] if each < _age(after)])
        elif _age(before).is_devrelease and not _age(after).is_devrelease:
            after = self._alike(after, [each for each in nightlies if each > _age(before)])
        before, after = self._halved(before, after, nightlies)
        silent = (version for version, build in self._builds.items() if build is None)
        untried = sorted(each for each in silent if _age(before) < each < _age(after))
        return Turn(before, after, tuple(map(str, untried)))

    def _halved(self, before: Build, after: Build, versions: Sequence[Version]) -> tuple[Build, Build]:
        passed = set[Version]()
        while left := [each for each in versions if _age(before) < each < _age(after) and each not in passed]:
            # What has been tried already narrows the search for nothing.
            version = next((each for each in left if each in self._builds), left[len(left) // 2])
            if version not in self._builds:
                self._note(f"Builds left between {before.version} and {after.version}: {len(left)}")
            passed.add(version)
            if build := self._tried(version):
                before, after = (build, after) if build.shows == before.shows else (before, build)
        return before, after

    def _alike(self, release: Build, nightlies: Sequence[Version]) -> Build:
        """A nightly that answers as the release does, sought in steps that grow. Else the release."""
        builds = map(
            self._tried, [*(nightlies[step] for step in _STEPS if step < len(nightlies)), *nightlies[-1:]]
        )
        return next((each for each in builds if each and each.shows == release.shows), release)

    def _end(self, target: str) -> Build:
        build, state = self._asked(target, is_passing=False)
        if build is None:
            raise Inconclusive(
                f"cannot tell whether {target} shows the bug ({state}): choose another build for --between"
            )
        return build

    def _tried(self, version: Version) -> Build | None:
        if version not in self._builds:
            try:
                self._builds[version], _ = self._asked(str(version), is_passing=True)
            except (BadInput, Fault) as error:  # Its neighbours can still say something.
                self._note(f"grapfuzz: {version}: {error}")
                self._builds[version] = None
        return self._builds[version]

    def _asked(self, target: str, *, is_passing: bool) -> tuple[Build | None, Presence]:
        with Lab(interpreter(target, self._note, is_passing=is_passing)) as lab:
            version = lab.target.version
            state = self.tried[version] = presence(lab, self._finding)
            self._note(f"TensorFlow {version}: {state}")
            has_answered = state in ("shows", "absent")
            return (Build(version, lab.target.commit, state == "shows") if has_answered else None), state


def _age(build: Build) -> Version:
    return Version(build.version)
