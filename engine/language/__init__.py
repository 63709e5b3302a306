"""The scene format. Each kind is one module: its keys, check, words, sentence and lowering.

Importing a module here registers its kinds. A mapping that has the keys of two kinds is read as
the earlier one, so that is the one that its error is about.
"""
# ruff: noqa: F401, I001

from cuelight.engine.language.triggers import at
from cuelight.engine.language.triggers import every
from cuelight.engine.language.triggers import cron

from cuelight.engine.language.conditions import logic
from cuelight.engine.language.conditions import expression
from cuelight.engine.language.conditions import sun
from cuelight.engine.language.conditions import weather
from cuelight.engine.language.conditions import group
from cuelight.engine.language.conditions import device
from cuelight.engine.language.conditions import unchanged
from cuelight.engine.language.conditions import window

from cuelight.engine.language.triggers import event
from cuelight.engine.language.triggers import change
from cuelight.engine.language.triggers import start

from cuelight.engine.language.actions import notify
from cuelight.engine.language.actions import webhook
from cuelight.engine.language.actions import order
from cuelight.engine.language.actions import among
from cuelight.engine.language.actions import delay
from cuelight.engine.language.actions import wait
from cuelight.engine.language.actions import repeat
from cuelight.engine.language.actions import stop
from cuelight.engine.language.actions import run
from cuelight.engine.language.actions import emit
from cuelight.engine.language.actions import switch
from cuelight.engine.language.actions import log
from cuelight.engine.language.actions import let
from cuelight.engine.language.actions import choose
from cuelight.engine.language.actions import each
from cuelight.engine.language.actions import parallel
from cuelight.engine.language.actions import branch
