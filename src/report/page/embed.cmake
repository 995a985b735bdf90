# Compiles the page's style and scripts into flatout_report, as report/page_assets.h declares them.

# Appends to page_assets the definition of NAME: the files, joined in the order given.
function(flatout_page_asset name)
  set(text "")
  foreach(file IN LISTS ARGN)
    set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} content)
    string(APPEND text "${content}")
  endforeach()
  string(SHA256 digest "${text}")
  string(REGEX REPLACE "(..)" "\\\\x\\1" digest ${digest})
  set(page_assets
      "${page_assets}const PageAsset ${name}{R\"asset(${text})asset\", {\"${digest}\", 32}};\n"
      PARENT_SCOPE)
endfunction()

flatout_page_asset(kPageStyle style.css)
flatout_page_asset(kPageScript elements.js format.js scores.js axes.js curves.js matrix.js
                   matrix_map.js pairs.js class_table.js label_table.js mistakes.js summary.js reload.js main.js)
file(CONFIGURE OUTPUT page_assets.cpp @ONLY
     CONTENT "#include \"report/page_assets.h\"\nnamespace flatout::inline report {\n@page_assets@}\n")
target_sources(flatout_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp)
