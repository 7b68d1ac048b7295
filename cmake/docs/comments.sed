# Shows Doxygen two kinds of plain comment: the one that opens a header, and those of the C interface.
1s#^// #/// @file\n/// #
1,/^#/s#^//( |$)#///\1#
1s#^/\* #/** @file\n * #
s#^/\* #/** #
