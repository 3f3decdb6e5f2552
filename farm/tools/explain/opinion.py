"""Whether a person says that the app works, in Chinese or English."""

import re

_COMPLAINT = re.compile(
    r"(?ai)闪退|閃退|崩溃|用不了|不能用|不行|打不开|卡住|卡死|黑图|花屏|出不了图|不出图|报错|没反应"
    r"|\bcrash(?:es|ed|ing)\b|(?:n't|\bnot|\bstopped) work|\bblack (?:image|picture)|\bstuck\b"
)
_NO_COMPLAINT = re.compile(
    r"(?ai)(?:不再?|没有?|不会|无)(?:闪退|崩溃|报错)"
    r"|\b(?:no(?: more| longer)?|never|without) crash\w*"
)
_PRAISE = re.compile(
    r"(?ai)完美运行|(?:正常|成功)(?:出图|生成|运行|使用)|(?:运行|一切|出图)正常|[能可]以?用[,。了!]"
    r"|\b(?:works|working|runs) (?:fine|great|well|perfectly|now|on my|for me)"
)
_DOUBT = re.compile(r"(?ai)[?吗]|不能|无法|失败|\b(?:but|fail\w*|error)\b|但")


def opinion_in(text: str) -> bool | None:
    """None if the text does not say."""
    if _COMPLAINT.search(_NO_COMPLAINT.sub("", text)):
        return False
    return True if _PRAISE.search(text) and not _DOUBT.search(text) else None
