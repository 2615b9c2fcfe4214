"""Measuring the scale and the frame spacing from the traffic, where they are not stated.

The detector is tried at several scales. At the one that shows most traffic, the usual vehicle is taken for
a car of 4.5 m. The spacing is the one at which the faster vehicles move about their own length. A video's
own rate is set aside if its traffic would be impossibly fast, as in wide-area frames that were saved at 25
fps.

The choice is made once, from frames all over the footage even with `--frames`, so that the parts of a
flight still join. Pushed frames are judged by the first ones alone, so `push` may choose otherwise than
`detect`.
"""
