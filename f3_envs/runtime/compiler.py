"""numba's compiler, arranged to do each piece of work once.

Left to itself, numba optimises every function and makes its machine code, and does both again within each caller. Here
a function is translated once to LLVM's language, as a *part*. Only a function that Python calls is linked with its
parts, optimised and made into machine code.
"""

from typing import Any

from llvmlite import binding as llvm  # type: ignore[import-untyped]
from numba import types
from numba.core import codegen, compiler

# A part needs machine code of its own if it uses Python's objects, or is called back by a function that it calls.
_NEEDS_MACHINE_CODE = ("numba_gil_ensure", codegen.RuntimeLinker.PREFIX)


class _Flags(compiler.Flags):  # type: ignore[misc]
    """numba compares flags for every operator that it types, and its way of reading them is a tenth of compiling."""

    defaults = compiler.Flags().values()

    def values(self) -> Any:
        return self.defaults | self._values


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """All can wait for the whole, except dropping reference counts, which would hinder the rest."""
        module.data_layout = self._codegen._data_layout
        if isinstance(self, _Part) and any(function.name == "NRT_incref" for function in module.functions):
            super()._optimize_functions(module)


class _Part(_Library):
    def finalize(self) -> None:
        """List all that it calls, however indirectly."""
        direct = self._linking_libraries
        self.callees = dict.fromkeys(c for own in direct for c in (own, *getattr(own, "callees", ())))
        symbols = (*self._final_module.functions, *self._final_module.global_variables)
        self.needs_machine_code = any(symbol.name.startswith(_NEEDS_MACHINE_CODE) for symbol in symbols)
        self.needs_machine_code |= any(getattr(own, "needs_machine_code", False) for own in direct)
        self._finalized = True

    def linked(self, linkage: str) -> Any:
        """A new module that has the callees too, and gives its functions this linkage."""
        module = self._final_module.clone()
        for callee in self.callees:
            own = callee._final_module if isinstance(callee, _Part) else callee._get_module_for_linking()
            module.link_in(own, preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = linkage
        return module

    def _get_module_for_linking(self) -> Any:
        return self.linked("linkonce_odr")


class _Whole(_Library):
    def _optimize_final_module(self) -> None:
        """Nothing else calls these copies of the parts, so LLVM may merge them and drop their unused arguments."""
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = "internal"
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False  # as in numba
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class PartCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        state, generator = self.state, self.state.targetctx.codegen()
        state.flags = _Flags(state.flags)
        state.flags.no_compile = state.flags.no_cpython_wrapper = state.flags.no_cfunc_wrapper = True
        state.library = _Part(generator, function.__qualname__)
        part = super().compile_extra(function)
        part.library._ensure_finalized()
        if getattr(part.library, "needs_machine_code", False):
            alone = generator.create_library(function.__qualname__)
            alone.add_llvm_module(part.library.linked("weak_odr"))
            alone.finalize()
        if generator._engine.is_symbol_defined(part.fndesc.env_name):
            generator.set_env(part.fndesc.env_name, part.environment)
        state.targetctx.insert_user_function(part.fndesc, part.fndesc, [part.library])
        return part._replace(entry_point=part.fndesc)  # callers use it only as a key


def for_python(part: Any) -> Any:
    """The compiled function that Python calls, which releases the GIL."""
    context, library = part.target_context, _Whole(part.codegen, part.library.name)
    library.enable_object_caching()
    library.add_linking_library(part.library)
    result = part.signature.return_type
    resumed = [context.get_generator_desc(result)] if isinstance(result, types.Generator) else []
    with context.push_code_library(library):
        for function in (*resumed, part.fndesc):
            context.create_cpython_wrapper(library, function, part.environment, part.call_helper, True)
    entry_point = context.get_executable(library, part.fndesc, part.environment)
    # What must run before cached code is loaded, such as starting the threads of a user's parallel function.
    first = {
        call for own in getattr(part.library, "callees", ()) for call in getattr(own, "_reload_init", ())
    }
    return part._replace(
        library=library, entry_point=entry_point, reload_init=list(first), type_annotation=None, metadata={}
    )
