# Turns a file into C, as NAME and NAME_size: cmake -DINPUT=FILE -DNAME=NAME -DOUTPUT=FILE.c -P embed-bytes.cmake
file(READ "${INPUT}" bytes HEX)
string(REGEX REPLACE "(................................)" "\\1\n" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
file(WRITE "${OUTPUT}" "/* Generated. */
#include <stddef.h>
const unsigned char ${NAME}[] = {
${bytes}};
const size_t ${NAME}_size = sizeof(${NAME});
")
