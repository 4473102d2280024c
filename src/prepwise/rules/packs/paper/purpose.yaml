# A search may disable this pack's rules, unless they state another purpose.
purpose: accuracy
