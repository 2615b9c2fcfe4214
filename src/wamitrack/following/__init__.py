"""Following any target from one box: crops, matching, memory and search.

The network finds the object in the first box. Later boxes are its own, made as loose as that one was drawn.

Most frames need one search field, where the target's velocity puts it. In doubt, the search goes on to
where the camera's motion puts it, and along a spiral that grows from frame to frame. A
match that is off the target's path is refused if the same thing stood there while the target was sure.

Under ten frames a second, a match may lie further off, score lower and change its size more. Nothing is
learned of a target's looks while it is lost. If the policy has a `crowd_margin`, a match that ends a long
loss must either beat the look-alikes that stood around the target, or match the better the further it is
from the target's path.

The camera's shift is measured, but not its turns or zooms.
"""
