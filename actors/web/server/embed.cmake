# Writes each of FILES to OUTPUT as the initializer of a struct asset.
set(text "")
foreach(name IN LISTS FILES)
  file(READ ${name} hex HEX)
  file(SIZE ${name} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND text "{\"${name}\", \"${escaped}\", ${size}},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}")
