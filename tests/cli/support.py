"""Filling and reading the store that the command works on."""

import turnkeep


def talk(name, *texts, target=None, **settings):
    with turnkeep.open(target, sync=False) as store:
        session = store.session(name, **settings)
        for index, text in enumerate(texts):
            session.add_assistant_message(text) if index % 2 else session.add_user_message(text)


def stored(name):
    return turnkeep.open().session(name, create=False)


def texts(name):
    return [message.text for message in stored(name).messages]


def ids():
    return sorted(info.id for info in turnkeep.open().sessions())
