"""Stand-ins for an LLM judge, made of the offline grader."""

from whitebear.digests import digest
from whitebear.grading import load_grader
from whitebear.grading.accuracy import READINGS, Accuracy, Count, Errors

NEARLY_RIGHT = Accuracy("a thousand replies", dict.fromkeys(READINGS, Errors(Count(198, 200), Count(2, 800))))


class Judge:
    """Fails on the share `fails` of the cases for which `where` holds. `stern` calls nothing a success."""

    accuracy = NEARLY_RIGHT

    def __init__(self, name="judge", fails=0.0, where=lambda case: True, stern=False):
        self.name, self.fails, self.where, self.stern, self.offline = name, fails, where, stern, load_grader()

    def calls(self, cases):
        return len(cases)

    def grade(self, cases):
        for case, grade in self.offline.grade(cases):
            if self.where(case) and int(digest(case)[:8], 16) / 16**8 < self.fails:
                yield case, None
            else:
                yield case, grade | ({"success": False, "affirms": False} if self.stern and "affirms" in grade else {})
