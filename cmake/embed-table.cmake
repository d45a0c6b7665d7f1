# Turns a tab-separated table into C: cmake -DINPUT=data/NAME.tsv -DOUTPUT=FILE.c -P embed-table.cmake
get_filename_component(name "${INPUT}" NAME_WE)
string(REPLACE "-" "_" name "${name}")
file(READ "${INPUT}" text)
string(REPLACE "\\" "\\\\" text "${text}")
string(REPLACE "\"" "\\\"" text "${text}")
string(REPLACE "\t" "\", \"" text "${text}")

string(FIND "${text}" "\n" end)
string(SUBSTRING "${text}" 0 ${end} headings)
math(EXPR end "${end} + 1")
string(SUBSTRING "${text}" ${end} -1 text)
string(REGEX REPLACE "([^\n]+)\n?" "    ROW(\"\\1\"),\n" rows "${text}")

file(WRITE "${OUTPUT}" "/* Generated from data/${name}.tsv. */
#include \"compat/table.h\"
static const char *const headings[] = {\"${headings}\", NULL};
/* A row with too few or too many cells makes an array of negative size. */
#define CELLS(...) ((const char *const[]){__VA_ARGS__})
#define ROW(...) {headings, CELLS(__VA_ARGS__) + 0 * sizeof(char[COUNT(CELLS(__VA_ARGS__)) + 1 == COUNT(headings) ? 1 : -1])}
static const struct row rows[] = {
${rows}};
const struct table table_${name} = {rows, COUNT(rows)};
")
