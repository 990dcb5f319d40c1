"""The picture that the phone shows in the chat, under the verdict's words."""

import numpy as np
from matplotlib.axes import Axes

from acb.answer import Answer
from acb.answer.for_figures import REST, misses_and_rest
from acb.diagnosis.causes import CAUSES
from acb.present.plots.bars import draw_bars
from acb.present.plots.chart import COLOURS, Chart
from acb.present.text.clauses import amount
from acb.present.text.misses import cause_name
from acb.words import count, percent


def plot_misses(answer: Answer, *, ax: Axes | None = None) -> Axes:
    """The misses by cause beside all the rest: in money or, where a price is missing, in tokens."""
    main = answer.reasons[answer.costliest_source].main_loss
    table = misses_and_rest(answer, None if main is None else main.cause)
    chart = Chart(answer, table, ax)
    words = chart.account  # English, where no font has Chinese
    names = [chart.say(CAUSES[cause].label) for cause in table.index.drop(REST)]
    rate = percent(answer.totals.hit_rate)
    if main is None:
        title = chart.say("Hit rate {rate}, with no misses", rate=rate)
    else:
        names[0] = cause_name(words, main)
        title = chart.say(
            "Hit rate {rate}.\nThe main cause of misses: {cause}", rate=rate, cause=names[0]
        )
    if "cost" in table:
        lengths = table.cost
        texts = [amount(words, cost) for cost in lengths]
        rest = chart.say("the rest of the bill")
        x_label = chart.say("Cost ({currency})", currency=answer.settings.currency)
    else:
        lengths = table.tokens
        texts = list(map(count, lengths))
        rest = chart.say("the rest of the prompts")
        x_label = chart.say("Tokens")
    colours = np.where(table.can_act, COLOURS["can_act"], COLOURS["lost"])
    draw_bars(chart, [*names, rest], lengths, texts, [*colours[:-1], COLOURS["cold"]])
    if table.can_act.any():
        chart.key("s", "can_act", chart.say("you can act"))
    counted = chart.say("n = {n:,} (misses)", n=len(answer.losses))
    return chart.finish(title, counted=counted, x_label=x_label)
