"""Stand-ins that let a whole campaign run in the test's own process."""

from concurrent.futures import Future

from grapfuzz.campaign.messages import JobLost
from grapfuzz.corpus.optimizers.record import BASELINE


class OneJob:
    def __init__(self, job):
        self.job = job

    def jobs(self):
        return [0]

    def submit(self, _, method, *arguments):
        future = Future()
        try:
            future.set_result(getattr(self.job, method)(*arguments))
        except JobLost as lost:
            future.set_exception(lost)
        return future

    def dismiss(self, *_):
        pass


class Mended:
    """A build on which some rewrites never fire."""

    def __init__(self, lab, *rewrites):
        self._lab, self._rewrites = lab, rewrites
        self.asked = 0

    def run(self, case, side, *arguments, **options):
        self.asked += 1
        side = side if side == BASELINE else side.without(self._rewrites)
        return self._lab.run(case, side, *arguments, **options)

    def __getattr__(self, name):
        return getattr(self._lab, name)
