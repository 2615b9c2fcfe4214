"""Following any target from one box: crops, matching, memory and search.

Most frames need one search field, where the target's velocity puts it. In doubt, the search goes on to
where the camera's motion puts it, and along a spiral that grows from frame to frame. A
match that is off the target's path is refused if the same thing stood there while the target was sure.

Under ten frames a second, a match may lie further off, score lower and change its size more. Nothing is
learned of a target's looks while it is lost. After a loss, the more look-alikes stood around it, and the
further a match is from its path, the better the match must be.

The camera's shift is measured, but not its turns or zooms.
"""
