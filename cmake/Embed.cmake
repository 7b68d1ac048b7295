# startile_embed(TARGET NAMESPACE SYMBOL FILE...) defines `extern const std::string_view SYMBOL` as the files' text, one
# after another. The program then needs no file at run time.

if(CMAKE_SCRIPT_MODE_FILE)
  set(text "")
  string(REPLACE "|" ";" files "${files}")
  foreach(file IN LISTS files)
    file(READ ${file} contents)
    string(APPEND text "${contents}\n")
  endforeach()
  file(WRITE ${output} "#include <string_view>\nnamespace ${namespace} {\nextern const std::string_view ${symbol};\n"
                       "const std::string_view ${symbol} = R\"embedded(${text})embedded\";\n}\n")
  return()
endif()

function(startile_embed target namespace symbol)
  string(MAKE_C_IDENTIFIER ${namespace}_${symbol} name)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  string(REPLACE ";" "|" files "${ARGN}")
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -Doutput=${output} -Dnamespace=${namespace} -Dsymbol=${symbol} -Dfiles=${files}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
