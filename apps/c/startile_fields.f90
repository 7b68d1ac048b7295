! The calls of startile_fields.h. Compile it with the simulation. Each string must end with c_null_char.
module startile_fields
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: startile_host = 0, startile_gpu = 1, startile_no_mpi = -1

  interface
    integer(c_int) function startile_reducer_create(reducer, fields, size, ghosts) bind(c)
      import
      type(c_ptr), intent(out) :: reducer
      character(kind=c_char), intent(in) :: fields(*)
      integer(c_int64_t), intent(in) :: size(3), ghosts(3)
    end function

    integer(c_int) function startile_reducer_set(reducer, flag, text) bind(c)
      import
      type(c_ptr), value :: reducer
      character(kind=c_char), intent(in) :: flag(*), text(*)
    end function

    ! Leave out the arrays that the simulation does not have, and name the arguments that follow.
    integer(c_int) function startile_reducer_set_axis(reducer, axis, is_periodic, coordinates, inverse_spacing, &
                                                      stretching, count) bind(c)
      import
      type(c_ptr), value :: reducer
      integer(c_int), value :: axis, is_periodic
      real(c_double), intent(in), optional :: coordinates(*), inverse_spacing(*), stretching(*)
      integer(c_int64_t), value :: count
    end function

    integer(c_int) function startile_reducer_read_run(reducer, data_folder) bind(c)
      import
      type(c_ptr), value :: reducer
      character(kind=c_char), intent(in) :: data_folder(*)
    end function

    integer(c_int) function startile_reducer_start(reducer, memory, communicator) bind(c)
      import
      type(c_ptr), value :: reducer
      integer(c_int), value :: memory, communicator
    end function

    integer(c_int) function startile_reducer_submit(reducer, cells, bytes, size, strides, origin, stream) bind(c)
      import
      type(c_ptr), value :: reducer, stream
      type(c_ptr), intent(in) :: cells(*)
      integer(c_int), value :: bytes
      integer(c_int64_t), intent(in) :: size(3), strides(3), origin(3)
    end function

    integer(c_int) function startile_reducer_wait(reducer) bind(c)
      import
      type(c_ptr), value :: reducer
    end function

    integer(c_int) function startile_reducer_get(reducer, quantity, key, values, count) bind(c)
      import
      type(c_ptr), value :: reducer
      character(kind=c_char), intent(in) :: quantity(*), key(*)
      real(c_double), intent(out) :: values(*)
      integer(c_int64_t), value :: count
    end function

    subroutine startile_reducer_free(reducer) bind(c)
      import
      type(c_ptr), value :: reducer
    end subroutine
  end interface

contains

  function startile_error_text() result(text)
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: n
    interface
      type(c_ptr) function startile_error() bind(c)
        import
      end function
    end interface
    call c_f_pointer(startile_error(), letters, [huge(n)])
    text = ''
    n = 1
    do while (letters(n) /= c_null_char)
      text = text//letters(n)
      n = n + 1
    end do
  end function
end module
