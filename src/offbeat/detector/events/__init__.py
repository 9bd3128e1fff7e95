"""The life of an event: it opens, grows, and ends in a return or as the new normal. Then it is put into words."""
