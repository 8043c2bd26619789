"""A comparison of JSON that lets a later version add keys, and do nothing else."""


def losses(then, now, place="$"):
    """Each place where `now` lacks or contradicts something that `then` has."""
    if isinstance(then, dict) and isinstance(now, dict):
        gone = [f"{place}.{key} is gone" for key in then if key not in now]
        kept = [key for key in then if key in now]
        return gone + [loss for key in kept for loss in losses(then[key], now[key], f"{place}.{key}")]
    if isinstance(then, list) and isinstance(now, list):
        if len(then) != len(now):
            return [f"{place} had {len(then)} items, and has {len(now)}"]
        return [loss for at, item in enumerate(then) for loss in losses(item, now[at], f"{place}[{at}]")]
    same = then == now and isinstance(then, bool) == isinstance(now, bool)
    return [] if same else [f"{place} was {then!a:.200}, and is {now!a:.200}"]
